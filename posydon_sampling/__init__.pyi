from .cosmic_simulator import CosmicSimulator as CosmicSimulator
from .draws.result import Result as Result
from .plugin.replay import replay as replay
from .plugin.run import run_population as run_population
from .plugin.weights import calculate_model_weights as calculate_model_weights
from .population import read_population as read_population
from .priors.prior import Prior as Prior
from .sample_cube import sample as sample
from .sampler import Sampler as Sampler
from .targets import Target as Target
from .targets import Targets as Targets

__version__: str
