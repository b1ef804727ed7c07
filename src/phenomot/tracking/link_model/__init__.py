"""The link model: Student t regressions for how a box moves and changes shape across a link.

Offline `auto`, live `auto` and the review's ranking all use it.

    student_t    the bivariate density
    terms        what the mean and the covariance are weighted sums of, and the prior weights
    regression   fits the weights to a batch of links
    online       fits them one link at a time
    track_ends   all of that in one class, on NumPy arrays
"""
