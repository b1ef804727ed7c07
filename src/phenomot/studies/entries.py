"""The contestants of a comparison: presets with parameters, sweeps, ablations, finished tracks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from phenomot import formats
from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.studies.cases import Case
from phenomot.tracking import auto, live

AUTO = "auto"
#: What the papers take away from their methods, to show what each part is worth.
ABLATIONS = {
    "bioaware": ["position=0,area=0,life=0", "area=0,life=0", "life=0", "appearance=0,accept=cost"],
    "leaftracknet": ["prototype=moving"],
    "dre-delta": ["mode=default", "mode=maximum", "host=bytetrack"],
    "dre-sigma": ["mode=maximum"],
    "dynamic-radius": ["side=shorter", "host=bytetrack"],
    "iou": ["host=bytetrack"],
    "wormsort": [
        "iou_padding=false,feature_padding=false",
        "feature_padding=false",
        "iou_padding=false",
    ],
}


@dataclass(frozen=True)
class Entry:
    """One row of the tables.

    Attributes:
        method: "auto", or the name of a preset. None for `finished` tracks.
        own: Further parameters for single sequences, by name.
        finished: The tracks that another program made, by the name of their sequence.
    """

    label: str
    method: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    own: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    finished: Mapping[str, Detections] = field(default_factory=dict)

    @property
    def needs(self) -> set[str]:
        """What it would take from pixels."""
        if self.method in (None, AUTO):
            return {"appearance", "camera"} if self.method else set()
        return live.needs(str(self.method), self.parameters)

    def parameters_for(self, case: Case) -> dict[str, Any]:
        """Return the parameters with which it tracks one sequence."""
        return {**self.parameters, **self.own.get(case.name, {})}

    def track(self, cases: Sequence[Case]) -> list[Detections]:
        """Return the tracks of each case. The truth is not looked at."""
        if self.method is None:
            return [self.finished[case.name] for case in cases]
        if self.method == AUTO:
            shared = auto.pool([case.detections for case in cases], [case.hints for case in cases])
            return [
                auto.track(case.detections, calibration=calibration, hints=case.hints)
                for case, calibration in zip(cases, shared, strict=True)
            ]
        plain = [case.plain or case for case in cases]
        return [
            live.track(c.detections, self.method, self.parameters_for(c), hints=c.hints)
            for c in plain
        ]


def list_entries(
    methods: Iterable[str], sweeps: Iterable[str] = (), ablate: bool = False
) -> list[Entry]:
    """Return the entries that texts such as "sort", "iou:min_iou=0.3,max_age=5" or "all" name.

    Args:
        sweeps: Texts such as "max_age=1,5,30". Each method that has the parameter is run with
            every value, and with every combination of several.
        ablate: Add the ablations of the papers.
    """
    texts = [t for text in methods for t in ((AUTO, *live.METHODS) if text == "all" else (text,))]
    swept = {key.replace("-", "_"): v.split(",") for key, v in live.parse(sweeps).items()}
    unused, entries = set(swept), {}
    for text in texts:
        method, _, rest = (part.strip() for part in text.partition(":"))
        if method == AUTO:
            if rest:
                raise InputError(f"'{text}': auto has no parameters. It learns from the sequence.")
            entries[AUTO] = Entry(AUTO, AUTO)
            continue
        own = [key for key in swept if key in live.defaults(method)]
        unused -= set(own)
        variants = ["", *ABLATIONS.get(method, [])] if ablate else [""]
        for variant, *values in product(variants, *(swept[key] for key in own)):
            parameters = live.parse(filter(None, f"{rest},{variant}".split(",")))
            parameters |= dict(zip(own, map(str.strip, values), strict=True))
            live.check(method, parameters)
            changes = ",".join(f"{key}={value}" for key, value in parameters.items())
            label = f"{method}:{changes}" if changes else method
            entries[label] = Entry(label, method, parameters)
    if unused:
        presets = [entry.method for entry in entries.values() if entry.method != AUTO]
        choices = dict.fromkeys(key for name in presets for key in live.defaults(str(name)))
        raise InputError(
            f"No chosen method has the parameter {min(unused)!r} to sweep. "
            f"Choose from: {', '.join(choices) or 'none, as auto has no parameters'}."
        )
    return list(entries.values())


def read_entry(label: str, path: Path, cases: Sequence[Case]) -> Entry:
    """Return an entry for the tracks that another program wrote, one sequence for each case."""
    results = sorted(path.glob("*/run.json")) if path.is_dir() else []
    sources = [one for each in [r.parent for r in results] or [path] for one in formats.find(each)]
    named = {source.name: source for source in sources}
    if len(cases) == len(sources) == 1:
        named = {cases[0].name: sources[0]}
    if missing := [case.name for case in cases if case.name not in named]:
        raise InputError(
            f"{path}: has no tracks for {', '.join(missing[:5])}. Name each file or folder after "
            "its sequence."
        )
    return Entry(label, finished={case.name: named[case.name].read() for case in cases})
