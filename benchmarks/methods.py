"""Every method on every suite, and the papers' claims on this data, as the tables of the docs."""

import argparse
import re
import warnings
from statistics import fmean

import polars as pl

import phenomot
from benchmarks.common import shared
from phenomot import simulate, studies
from phenomot.studies import Perturbation
from phenomot.tracking.live.presets.weight_predictor import BUILT_IN

PLANT = r"(plant|rgbd)\d+"


def print_markdown(title, header, rows):
    cells = [
        ["-" if v is None else f"{v:.1f}" if isinstance(v, float) else str(v) for v in row]
        for row in rows
    ]
    print(f"{title}\n")
    for line in (header, ["---", *["--:"] * (len(header) - 1)], *cells):
        print("| " + " | ".join(line) + " |")
    print(flush=True)


def suites(*names):
    return [case for name in names for case in studies.load_cases(shared(f"bench/{name}"))]


def table():
    """The same figures as `phenomot compare` prints for the benchmark's folder."""
    cases = studies.with_pixels(studies.load_cases(shared("bench")))
    wide = studies.compare(cases, studies.list_entries(["all"])).table()
    rows = [[f"`{name}`", *row, None if None in row else fmean(row)] for name, *row in wide.rows()]
    print_markdown("HOTA", ["Method", *wide.columns[1:], "mean"], rows)


def pepper():
    """Does DRE beat IoU when frames are left out?"""
    hosted = ["iou:host=bytetrack", "dynamic-radius:host=bytetrack", "dre-delta:host=bytetrack"]
    entries = studies.list_entries(["iou", "dynamic-radius", "dre-delta", *hosted, "dre-sigma"])
    thinnings = [Perturbation(poisson=1), *(Perturbation(every=n) for n in (2, 5, 10))]
    result = studies.compare(suites("grape-drone", "bees", "zebrafish"), entries, thinnings)
    for (suite,), part in result.summary.group_by("suite", maintain_order=True):
        wide = part.pivot("condition", index="method", values="HOTA")
        print_markdown(f"HOTA on {suite}", wide.columns, wide.rows())


def worms():
    """Does padding cut the number of identities?"""
    penguins = studies.with_pixels(studies.load_cases(shared("data/penguins")))[0]
    cases = [*suites("larvae-tray"), Perturbation(jitter=0.03, drop=0.1).apply(penguins)]
    summary = studies.compare(cases, studies.list_entries(["wormsort"], ablate=True)).summary
    shown = summary.select("method", "suite", pl.col("true_count", "track_count").cast(int), "HOTA")
    print_markdown("Identities", shown.columns, shown.rows())


def leaves():
    """Do the canola weights carry over to komatsuna, and does calibration help?"""
    cases = studies.with_pixels(suites("leaf-daily"))
    fit = studies.calibrate_leaves(cases, PLANT)
    plain = ["centroid", "leaftracknet", "bioaware:position=0,area=0,life=0", "bioaware"]
    plain += ["bioaware:accept=cost", "bioaware-adaptive", "bioaware-adaptive:accept=cost"]
    result = studies.compare(cases, [*studies.list_entries(plain), *fit.entries])
    # Views of one plant are not independent, so the tests are over plants.
    plants = pl.col("sequence").map_elements(lambda name: re.search(PLANT, name)[0], pl.String)
    tests = studies.statistics.paired_tests(result.scores.with_columns(plants), "centroid")
    p = dict(tests.filter(score="HOTA").select("method", "p").rows())
    shown = result.summary.select("method", "HOTA", "IDF1", pl.col("IDSW").cast(int))
    rows = [[*row, f"{p[row[0]]:.2f}" if row[0] in p else None] for row in shown.rows()]
    print_markdown("leaf-daily", [*shown.columns, "p against centroid"], rows)
    print(f"Fitted to all plants: {fit.fixed}\n")


def komatsuna():
    """The leaf paper's nearest-centre figures: IDF1 on true boxes, as a mean over plants."""
    cases = studies.load_cases(*(shared(f"data/komatsuna/rgbd{n}") for n in range(3)))
    rows = []
    for protocol, every, paper in (("Daily", 6, 93.4), ("60 frames", 1, 98.7)):
        thinned = [Perturbation(every=every).apply(case) for case in cases]
        tracks = studies.Entry("centroid", "centroid").track(thinned)
        scores = phenomot.evaluate([case.truth for case in thinned], tracks, geometry="boxes")
        each = [one.IDF1 for one in scores.sequences.values()]
        rows.append([protocol, *each, fmean(each), paper])
    print_markdown("IDF1", ["Protocol", *(case.name for case in cases), "Mean", "Paper"], rows)


def predictor():
    """Train the built-in weight predictor again, on simulated rosettes alone."""
    scenes = [simulate.rosette(seed=n, turned=0.1 * (n % 2), masks=False) for n in range(60)]
    studies.train_predictor([scene.truth for scene in scenes]).save(BUILT_IN)


REPORTS = (table, pepper, worms, leaves, komatsuna)


def main(words):
    parts = {part.__name__: part for part in (*REPORTS, predictor)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, all but predictor")
    chosen = parser.parse_args(words).part
    with warnings.catch_warnings(action="ignore", category=phenomot.PhenomotWarning):
        for part in [parts[chosen]] if chosen else REPORTS:
            part()
