"""Whether link confidences mean what they say. Takes a file to draw the reliability plot in."""

import numpy as np
from matplotlib.figure import Figure

import phenomot
from benchmarks.common import at_most, print_table, print_targets
from benchmarks.suites import load, origins, suite_names

EDGES = np.array([0, 0.5, 0.7, 0.85, 0.95, 0.99, 1.0001])


def links(detections, truth, tracks):
    """Return the confidence of each link between two true boxes, and whether it is right."""
    ids, true = tracks.tracks[: len(detections)], origins(detections, truth)
    order = np.lexsort((detections.frames, ids))
    earlier, later = order[:-1], order[1:]
    scored = (ids[later] >= 0) & (ids[earlier] == ids[later])
    scored &= (true[earlier] >= 0) & (true[later] >= 0)
    confidence = tracks.rows["_confidence"].to_numpy()
    return confidence[later[scored]], true[earlier[scored]] == true[later[scored]]


def reliability(confidence, right):
    """Return (bins, 3): links, their mean confidence, and the share that is right."""
    bins = np.digitize(confidence, EDGES) - 1
    sums = [np.bincount(bins, values, len(EDGES) - 1) for values in (None, confidence, right)]
    with np.errstate(invalid="ignore"):
        return np.column_stack([sums[0], sums[1] / sums[0], sums[2] / sums[0]])


def draw(by_suite, pooled, path):
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    for k, table in enumerate(by_suite):
        label = None if k else "one suite (20 links or more)"
        axes.plot(*table[table[:, 0] >= 20, 1:].T, ".", color="#56B4E9", label=label)
    axes.plot(*pooled[:, 1:].T, "o-", color="#0072B2", label="all suites")
    axes.set(xlabel="Confidence given", ylabel="Share of links that are right")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main(words):
    suites = []
    for detections, truth in map(load, suite_names()):
        each = map(links, detections, truth, phenomot.track(detections))
        suites.append([np.concatenate(part) for part in zip(*each, strict=True)])
    pooled = reliability(*(np.concatenate(part) for part in zip(*suites, strict=True)))
    rows = [
        (f"{low:.2f} to {high:.2f}", int(count), f"{given:.3f}", f"{right:.3f}")
        for low, high, (count, given, right) in zip(EDGES, EDGES[1:], pooled, strict=False)
    ]
    print_table(
        "Links between true boxes, all suites", ("Confidence", "Links", "Mean", "Right"), rows
    )
    for path in words:
        draw([reliability(*suite) for suite in suites], pooled, path)
    off = abs(pooled[3, 1] - pooled[3, 2])
    return print_targets("Confidence", [at_most("Error of links given about 0.9", off, 0.05)])
