from .catalogue import list_models as list_models
from .evaluate import LOWEST_SCORE as LOWEST_SCORE
from .evaluate import Scores as Scores
from .evaluate import evaluate_folder as evaluate_folder
from .metrics import Confusion as Confusion
from .metrics import Ranking as Ranking
