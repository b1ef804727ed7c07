"""The errors and warnings that phenomot raises on purpose, and how any fault is explained."""

from collections.abc import Sequence


class PhenomotError(Exception):
    """A fault that the user can mend. The message is one line: what, where, and the remedy."""


class InputError(PhenomotError, ValueError):
    """A file, table or setting cannot be used as it is."""


class MissingExtraError(PhenomotError, ImportError):
    """A feature needs an optional package."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra. Run: pip install ".[{extra}]"')
        self._parts = (feature, extra)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        # Workers send errors back by pickle, which would call __init__ with the message alone.
        return type(self), self._parts


class PhenomotWarning(UserWarning):
    """Something was skipped or assumed, and the work went on."""


def first_few(names: Sequence[str], most: int = 5, joint: str = ", ") -> str:
    """List names for a message, and count those that do not fit."""
    listed = joint.join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def explain(error: Exception, place: object) -> str:
    """Return the cause of an error, and its remedy. `place` is what was being worked on."""
    if isinstance(error, PhenomotError):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError):
        cause = error.strerror or error
        return f"{error.filename or place}: {cause}. Check the path, its permissions and the disk."
    if isinstance(error, MemoryError):
        return f"{place}: ran out of memory. Close other programs, or use fewer --workers."
    cause = f"{type(error).__name__}: {(str(error).splitlines() or [''])[0]}"
    return f"{place}: an unforeseen fault ({cause}). Set PHENOMOT_DEBUG=1 to see where it arose."
