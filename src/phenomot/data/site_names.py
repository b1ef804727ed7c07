"""The names of the sites of a plate or tray: a letter for the row, a number for the column."""


def site_name(row: int, column: int) -> str:
    """Return A1 for (0, 0), A2 for (0, 1), and so on. Row Z is followed by AA."""
    return f"{_letters(row)}{column + 1}"


def _letters(row: int) -> str:
    return (_letters(row // 26 - 1) if row >= 26 else "") + chr(ord("A") + row % 26)
