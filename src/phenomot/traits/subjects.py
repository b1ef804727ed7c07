"""The kinds of object that have traits of their own."""

SUBJECTS = ("general", "leaves", "fruit", "animals")
