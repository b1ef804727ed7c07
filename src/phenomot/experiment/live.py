"""`phenomot.Tracker`: the live tracker, with its ways of looking at a frame plugged in."""

from phenomot import vision
from phenomot.tracking.live import tracker


class Tracker(tracker.LiveTracker):
    __doc__ = tracker.LiveTracker.__doc__

    def default_embedder(self) -> tracker.Embedder:
        return vision.embedding()

    def default_registrar(self) -> tracker.Registrar:
        return vision.register
