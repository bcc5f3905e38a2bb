from .analysis.census.call import census as census
from .analysis.time_series import TimeSeries as TimeSeries
from .analysis.xray_model import XrayModel as XrayModel
from .analysis.xrays.emission import xray_luminosity as xray_luminosity
from .analysis.xrays.luminosity_function import luminosity_function as luminosity_function
from .common.errors import InputError as InputError
from .common.populations.weights import weights_per_solar_mass as weights_per_solar_mass
from .interpolation.grids.psygrid import read_grid as read_grid
from .interpolation.model.interpolator import TrackInterpolator as TrackInterpolator
from .interpolation.tracks.table import Tracks as Tracks
from .interpolation.validation import validate as validate
from .plugin.add import add_tracks as add_tracks

__version__: str
