from .comparisons.picture import plot_comparison as plot_comparison
from .comparisons.table import compare as compare
from .core.result import Result as Result
from .core.sample_cube import sample as sample
from .core.sampler import Sampler as Sampler
from .cosmic_simulator import CosmicSimulator as CosmicSimulator
from .plugin.rates import rate_density as rate_density
from .plugin.rates import rate_histogram as rate_histogram
from .plugin.replay import replay as replay
from .plugin.run import run_population as run_population
from .plugin.weights import calculate_model_weights as calculate_model_weights
from .population import read_population as read_population
from .priors.prior import Prior as Prior
from .targets import Target as Target
from .targets import Targets as Targets

__version__: str
