"""One line for the user on anything that can go wrong."""

from phenomot.errors import PhenomotError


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
