from .folders import SUGGESTED as SUGGESTED
from .folders import drafts as drafts
from .folders import write_labels as write_labels
from .labelling import label as label
from .labelling import outline as outline
from .options import TrainingOptions as TrainingOptions
from .reid_training import train_embedder as train_embedder
from .training import train as train
