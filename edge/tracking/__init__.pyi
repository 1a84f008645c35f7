from .bunch import CountedBunch as CountedBunch
from .bunch import thumbnail_jpeg as thumbnail_jpeg
from .tracker import Step as Step
from .tracker import Tracker as Tracker
