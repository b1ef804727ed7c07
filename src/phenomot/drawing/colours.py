"""The colours of tracks, the same in every overlay, report and review, and those of groups."""

#: Bright, so that they show on soil and foliage and carry black text. Colour alone cannot tell
#: many tracks apart, least of all for colour-blind readers, so tracks are always numbered too.
TRACK_COLOURS = (
    "#56b4e9",
    "#ffa51f",
    "#f78fd0",
    "#f0e442",
    "#2fd6b0",
    "#ff7a5c",
    "#b3a1ff",
    "#b5e86b",
    "#9beaf5",
    "#ffcfa3",
    "#e070f0",
    "#7f9fff",
    "#d2b84c",
)
#: The Okabe-Ito colours, which stay apart in the common kinds of colour blindness. Their yellow
#: is too pale for lines on white, and is left out.
GROUP_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")


def track_colour(track: int) -> str:
    """Return `#rrggbb` for an identity. It depends on nothing else, so it never changes."""
    return TRACK_COLOURS[(track - 1) % len(TRACK_COLOURS)]


def track_rgb(track: int) -> tuple[int, int, int]:
    """Return `track_colour` as red, green and blue from 0 to 255."""
    red, green, blue = bytes.fromhex(track_colour(track)[1:])
    return red, green, blue
