"""Scores against ground truth: HOTA, CLEAR, IDF1, average precision and errors of traits."""

from phenomot.metrics.evaluation import evaluate
from phenomot.metrics.precision import image_ap, video_ap
from phenomot.metrics.scores import GLOSSARY, Scores
from phenomot.metrics.trajectories import trajectory_errors

__all__ = ["GLOSSARY", "Scores", "evaluate", "image_ap", "trajectory_errors", "video_ap"]
