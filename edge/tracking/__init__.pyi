from .tracker import LONGEST_WAIT_NS as LONGEST_WAIT_NS
from .tracker import CountedBunch as CountedBunch
from .tracker import Tracker as Tracker
