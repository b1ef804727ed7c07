"""Where downloads and compiled code are kept for this user, even without a writable home."""

import atexit
import getpass
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def cache_folder() -> Path:
    """Return the usual folder, which need not exist or be writable."""
    if chosen := os.environ.get("PHENOMOT_CACHE"):
        return Path(chosen).expanduser()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    try:
        return Path(base or Path.home() / ".cache") / "phenomot"
    except RuntimeError:  # a user without a home, as in some containers
        return temporary_folder()


@cache
def temporary_folder() -> Path:
    """Return a folder among the temporary files that only this user can write to."""
    posix = os.name == "posix"
    folder = Path(tempfile.gettempdir(), f"phenomot-{os.getuid() if posix else getpass.getuser()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        facts = folder.lstat()
        # Code is loaded from it, so one that another user has made or can reach will not do.
        if not posix or (facts.st_uid == os.getuid() and not facts.st_mode & 0o077):
            return folder
    folder = Path(tempfile.mkdtemp(prefix="phenomot-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
