"""Scores of tracks against ground truth: HOTA, CLEAR, IDF1 and count error."""

from phenomot.metrics.evaluation import evaluate
from phenomot.metrics.scores import GLOSSARY, Scores

__all__ = ["GLOSSARY", "Scores", "evaluate"]
