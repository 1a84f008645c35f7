from .patches import OLIVE_CLASSES as OLIVE_CLASSES
from .patches import own_calibration as own_calibration
from .patches import patch_colour as patch_colour
from .patches import read_patches as read_patches
from .patches import voted as voted
from .patches import with_borrowed as with_borrowed
from .train import train_olives as train_olives
