"""The files of a report, and what tells a page of ours from one that the user has changed."""

import hashlib

from phenomot.errors import PhenomotWarning

PAGE, FIGURES = "report.html", "figures"
LIST = "figures.json"  # in the figures' folder: its files, and how the page was made


class PicturesWarning(PhenomotWarning):
    """Photos or a video cannot be read, so that a report has to do without them."""


def digest(page: bytes) -> str:
    """Return what tells the page that we wrote from one that the user has changed."""
    return hashlib.sha256(page).hexdigest()
