from .base.errors import InputError as InputError
from .grids.psygrid import read_grid as read_grid
from .histories.time_series import TimeSeries as TimeSeries
from .model.interpolator import TrackInterpolator as TrackInterpolator
from .populations.weights import weights_per_solar_mass as weights_per_solar_mass
from .tracks.table import Tracks as Tracks
from .validation import validate as validate
from .xrays.emission import XrayModel as XrayModel
from .xrays.emission import xray_luminosity as xray_luminosity
from .xrays.luminosity_function import luminosity_function as luminosity_function

__version__: str
