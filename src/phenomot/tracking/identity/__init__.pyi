from .stages import describe as describe
from .stages import identify as identify
