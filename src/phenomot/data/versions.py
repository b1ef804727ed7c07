"""The check that a stored file is in a format that this release can read."""

from phenomot.errors import InputError


class NewerFormatError(InputError):
    """A later release wrote a file, which must be left as it is."""


def check_version(version: object, latest: int, place: object, writer: object = None) -> int:
    """Return a stored format version, if it is one from 1 to `latest`.

    Args:
        version: As it was read, of whatever type; None if the file states none.
        latest: The format that this release writes. It reads all earlier ones.
        place: The file, or words such as "The calibration", for the message.
        writer: The release of phenomot that wrote it, if the file says.
    """
    if type(version) is not int or version < 1:
        raise InputError(
            f"{place}: its format version, {version!r}, is not one that phenomot writes. "
            "Restore it, or make it again."
        )
    if version > latest:
        by = f" by phenomot {writer}" if writer else ""
        raise NewerFormatError(
            f"{place}: written in format {version}{by}, and this release reads up to {latest}. "
            "Upgrade phenomot."
        )
    return version
