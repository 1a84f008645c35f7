from .catalogue import list_models as list_models
from .metrics import Confusion as Confusion
from .metrics import Ranking as Ranking
from .scoring import LOWEST_SCORE as LOWEST_SCORE
from .scoring import Scores as Scores
from .scoring import evaluate as evaluate
from .scoring import evaluate_folder as evaluate_folder
from .scoring import unbiased_threshold as unbiased_threshold
