from .loading import Model as Model
from .loading import load_detector as load_detector
