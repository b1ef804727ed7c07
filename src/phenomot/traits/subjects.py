"""The kinds of object that have traits of their own."""

SUBJECTS = ("general", "leaves", "plants", "fruit", "animals")
#: Those that are rooted in pots, and are measured in days.
GROWING = ("leaves", "plants")
