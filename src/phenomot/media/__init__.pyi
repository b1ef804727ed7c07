from .finding import Recording as Recording
from .finding import find as find
from .frames import Frames as Frames
from .opening import frames_of as frames_of
from .opening import open_frames as open_frames
from .opening import timed_clock as timed_clock
from .pictures import read_image as read_image
from .pictures import read_values as read_values
