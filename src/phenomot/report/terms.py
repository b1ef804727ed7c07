"""The report's glossary."""

from collections.abc import Sequence

from phenomot.report.parts import Section

#: Each term, the words by which a page shows that it uses it, and its meaning.
_TERMS = {
    "Sequence": ("", "One video, or one series of photos."),
    "Quality": (
        "",
        "A verdict from signs of error in the run itself, with no true tracks to compare. Good: "
        "none was found. Check: look before you use the numbers. Poor: they are far off.",
    ),
    "Detection": ("detection", "One object found in one frame; also called a sighting or a row."),
    "Track": ("track", "The detections of one individual over time. Its number is its identity."),
    "Link": ("link", "The step of a track from one sighting to the next."),
    "Confidence": ("confidence", "The tracker's own estimate of the chance that a link is right."),
    "Rejected": ("rejected", "A detection that was taken for no real object, and is in no track."),
    "Filled in": ("filled in", "A position between two sightings, inferred rather than seen."),
    "Calibration": ("calibration", "What the tracker learned of how these objects move."),
    "95% interval": (
        "95%",
        "A range for a mean or a difference, from how much the replicates vary. Such ranges hold "
        "the true value 19 times in 20. They do not cover errors of tracking.",
    ),
    "90% interval": ("90%", "A range for a count, meant to hold the true one 9 times in 10."),
    "Replicate": (
        "95%",
        "What is independently grown or treated: a plant, a tray, a row or a recording. Each "
        "counts once in a mean, however many leaves or animals it has.",
    ),
    "Clear difference": (
        "clear",
        "One that chance is unlikely to explain, given how many were tested. Of reports on groups "
        "that are alike, about one in twenty will still show one. Not clear does not mean equal.",
    ),
    "Relative growth rate": (
        "relative growth",
        "Growth as a share of the size so far: 0.1 per day is about 10% larger each day.",
    ),
    "Compactness": ("compactness", "The share of its convex hull that a plant covers."),
    "Convex hull": ("hull", "The shape of a band stretched around a plant."),
    "Greenness": ("greenness", "Green over the sum of red, green and blue: a third for grey."),
    "Active": (
        "active",
        "Moving faster than a limit, which the methods give. A bout is one spell.",
    ),
    "Polarisation": ("polarisation", "1 if all animals face one way, and near 0 if at random."),
    "Occupancy": ("occupancy", "How much time was spent in each place."),
    "px": ("px", "Pixels of the frame, where no scale in millimetres was given."),
}


def terms_in(sections: Sequence[Section]) -> dict[str, str]:
    """Return the meaning of each term that some sections use."""
    parts = [
        (
            one.answer,
            one.notes,
            one.tiles,
            [(picture.title, picture.caption) for picture in one.pictures],
            [(table.title, table.header, table.note) for table in one.tables if table.rows],
        )
        for one in sections
    ]
    text = repr(parts).casefold()
    return {term: meaning for term, (words, meaning) in _TERMS.items() if words in text}
