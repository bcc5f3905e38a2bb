"""The X-ray emission on every row of a history."""

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Source, read_chunks
from posydon_tracks.analysis.rows import to_frame
from posydon_tracks.analysis.xray_model import MODES as MODES
from posydon_tracks.analysis.xray_model import XrayModel, checked_model
from posydon_tracks.common.physics.states import NS_OR_BH


def xray_luminosity(history: Source, model: XrayModel | None = None) -> pd.DataFrame:
    """Return the X-ray emission on every row of a history.

    Parameters
    ----------
    history : path or DataFrame
        A population file, or any rows with its columns, such as those of `TimeSeries.life`
        and `TimeSeries.at_age`.
    model : XrayModel, optional

    Returns
    -------
    DataFrame
        Row for row, with the index of `history`: ``luminosity`` (erg/s, as seen when visible; 0
        for what is no X-ray binary, and NaN where a value that it depends on is NaN),
        ``visibility`` (beaming factor times duty cycle), ``mode`` (``'RLO'``, ``'wind'`` or
        ``'Be'``), ``supplied_rate`` (Msun/yr) and ``eddington_ratio``.
    """
    model = checked_model(model)
    frames = []
    for chunk in read_chunks(history, whole=False):
        is_xrb = chunk["accretor_state"].isin(NS_OR_BH)
        shining = np.flatnonzero(is_xrb & np.isfinite(chunk["S1_mass"] + chunk["S2_mass"]))
        emission = model.emission(chunk.take(shining))
        frame = to_frame(emission._asdict(), shining).reindex(range(len(chunk.index)))
        frame.loc[~is_xrb & ~chunk["state"].isna(), "luminosity"] = 0.0
        frames.append(frame.set_axis(pd.Index(chunk.index, name="binary_index")))
    table = pd.concat(frames)
    return table.set_axis(history.index) if isinstance(history, pd.DataFrame) else table
