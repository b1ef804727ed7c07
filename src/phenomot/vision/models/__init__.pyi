from .class_filter import keep_classes as keep_classes
from .loading import Model as Model
from .loading import is_hub_name as is_hub_name
from .loading import load_detector as load_detector
from .loading import model_digest as model_digest
