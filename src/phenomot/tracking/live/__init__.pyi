from .presets.registry import METHODS as METHODS
from .presets.registry import check as check
from .presets.registry import defaults as defaults
from .presets.registry import needs as needs
from .presets.registry import parse as parse
from .table import describe as describe
from .table import track as track
from .tracker import LiveTracker as LiveTracker
