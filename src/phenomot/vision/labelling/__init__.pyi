from .agreement import agreeing as agreeing
from .outliner import Outliner as Outliner
from .suggesting import suggest_frames as suggest_frames
from .suggesting import varied_frames as varied_frames
