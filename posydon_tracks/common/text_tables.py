"""Reading a CSV file or a similar table, as people and spreadsheets save it."""

import csv
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, require_file

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_BYTES = 2**28

# A spreadsheet's #N/A or #DIV/0! is a bad value: as a comment it would drop a row unnoticed.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
_SEPARATOR_LINE = re.compile(r"\A\"?sep=.\"?.*", re.IGNORECASE)  # Excel's, above the header.


def read_text_table(path: PathLike, row_name: str = "row") -> "pd.DataFrame":
    """Return all cells as text, the header among them. Messages call a row `row_name`."""
    import pandas as pd

    require_file(path)
    if Path(path).stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20} MiB; split it.")
    try:
        lines = _SEPARATOR_LINE.sub("", Path(path).read_text(encoding="utf-8-sig")).splitlines()
        text = "\n".join(filter(None, (_COMMENT.sub("", line).strip(" ") for line in lines)))
        table = pd.read_csv(
            io.StringIO(text or ","),
            sep=None,
            engine="python",
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
        )
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a table with a header line first: {error}") from error
    is_short = table.isna().any(axis=1).to_numpy()
    if is_short.any() and list(table.iloc[0]) == re.split(" +", text.partition("\n")[0]):
        raise InputError(
            f"In {path}, {row_name} {is_short.argmax() - 1} (counting from 0) has fewer values "
            "than the header has names, and spaces do not tell which is missing."
        )
    table = table.fillna("").apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis=1)]
    if table.empty:
        raise InputError(f"{path} is empty.")
    return table
