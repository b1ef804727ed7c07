from .frame_selection import suggest_frames as suggest_frames
from .frame_selection import varied_frames as varied_frames
from .sam import Outliner as Outliner
from .weak_labels import confirm_by_tracks as confirm_by_tracks
from .weak_labels import sure_labels as sure_labels
