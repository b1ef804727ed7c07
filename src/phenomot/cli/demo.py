"""`phenomot demo`."""

from functools import partial
from pathlib import Path

from phenomot.cli.console import say, steps
from phenomot.cli.evaluate import say_scores
from phenomot.cli.options import ResultFolder
from phenomot.cli.track import tell


def demo(out: ResultFolder = Path("phenomot-demo")) -> None:
    """Track leaves, fruit and larvae in rendered pictures, through to a report."""
    from phenomot.experiment import demo
    from phenomot.report import write_report

    with steps() as show:
        showings = demo.demo(out, show)
        title = "Simulated plants, fruit and larvae"
        page = write_report(out, title=title, progress=partial(show, "Writing the report"))
    for showing in showings:
        tell(showing.outcomes[0])
    say()
    scores = {showing.subject: showing.scores for showing in showings}
    say_scores(scores, ["HOTA", "IDF1", "MOTA", "IDSW", "track_count", "true_count"], "simulated")
    say(f"\nTables are in {out}. Open the report: {page}")
