"""Brings a result folder into agreement, as `make` would: each file is checked against its source.

    inputs -> tracks.parquet (with the edit log) -> a sequence's other files -> tables/

Only inputs and edits are precious. All else is made again when it is stale or damaged.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from phenomot import formats, traits
from phenomot.corrections.log import note_of
from phenomot.data.order import natural_key
from phenomot.errors import InputError, PhenomotError, PhenomotWarning, explain
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.edits.session import Session
from phenomot.experiment.edits.stored import Stored
from phenomot.experiment.manifest import UNFINISHED, Caveat, Manifest
from phenomot.experiment.records import (
    CALIBRATION,
    CONTENTS,
    EXPERIMENT,
    RUN,
    TABLES,
    TRACKS,
    DamagedError,
    damage,
    damaged_files,
    files_listed,
    hash_of,
    listing,
    read_record,
    restore_record,
    set_aside,
    set_aside_changes,
    write_record,
)
from phenomot.experiment.results import ChangedError, Result, holds_results, stored_in, subfolders
from phenomot.formats.atomic import settle, staged
from phenomot.traits.schema import dictionary

_ROUNDS = 8  # of checking and mending one sequence: two do, unless others write to it meanwhile
#: Tracks one sequence again, as its run.json says.
Retrack = Callable[[Result], object]


@dataclass(frozen=True)
class Experiment:
    """A result folder whose files agree with each other, and with the edits.

    Attributes:
        results: The sequences that count, in natural order. One that could not be measured is
            among them for its tracks, and has failed.
        caveats: The sequences that failed, are left out, or are old.
        samples: The sample sheet as the last run read it.
        unsaved: Why `tables/` is behind, if it could not be written.
    """

    results: list[Result]
    caveats: list[Caveat]
    samples: "traits.Samples | None" = None
    unsaved: str | None = None


def reconcile(
    folder: Path, retrack: Retrack | None = None, in_review: Collection[str] = ()
) -> Experiment:
    """Make again whatever is stale or damaged in a result folder, or in that of one sequence.

    A sequence that cannot be mended stops no other: it gets a caveat. Without `retrack`, so does
    one that needs a new run. Those `in_review` are taken as they are: the caller is writing them.
    """
    if holds_results(folder):
        return _reconcile_one(folder, retrack)
    stored_in(folder)  # refuses the folder of a later release
    results, faults = [], []
    for inner in filter(holds_results, subfolders(folder)):
        try:
            results.append(
                Result.open(inner) if inner.name in in_review else _mended(inner, retrack)
            )
        except (PhenomotError, OSError) as error:
            faults.append(Caveat(inner.name, "failed", explain(error, inner)))
    if (manifest := read_manifest(folder, results)) is None:
        return _sorted_out(results, faults, Manifest())  # they were taken out of their experiment
    experiment = _sorted_out(results, faults, manifest)
    try:
        _restore_records(folder, manifest)
        _join_tables(folder, experiment)
    except (InputError, OSError) as error:
        unsaved = f"The tables of all sequences are behind. {explain(error, folder / TABLES)}"
        return replace(experiment, unsaved=unsaved)
    return experiment


def read_manifest(out: Path, results: Sequence[Result]) -> Manifest | None:
    """Return a folder's manifest; if that is lost with its spare, what the `results` still say."""
    with suppress(DamagedError):
        manifest = Manifest.read(out)
        if manifest or not (out / TABLES / CONTENTS).exists():
            return manifest
    if not results:
        return None
    message = (
        f"{out / EXPERIMENT}: was lost or damaged, and is made again from the sequences. If there "
        "was a sample sheet, run `phenomot track` with --samples again."
    )
    warnings.warn(message, PhenomotWarning, stacklevel=3)
    paths = dict.fromkeys(Path(one.origin["path"]) for one in results)
    common = {
        name: value
        for name, value in results[0].record["settings"].items()
        if all(one.record["settings"].get(name) == value for one in results)
    }
    manifest = Manifest(list(paths), common)
    with suppress(InputError, OSError):  # in a read-only folder it serves this once
        set_aside(out, [EXPERIMENT])
        manifest.write(out)
    return manifest


def _reconcile_one(folder: Path, retrack: Retrack | None) -> Experiment:
    """Mend one sequence, and the experiment around it if that has yet to take it in."""
    result, out = _mended(folder, retrack), folder.resolve().parent
    try:
        manifest = Manifest.read(out)
        joined = (read_record(out / TABLES / CONTENTS) or {}).get("sequences", {})
        behind = manifest and joined.get(result.name) != hash_of(result.record)
    except DamagedError:
        manifest, behind = None, True
    whole = reconcile(out, retrack) if behind else _sorted_out([result], [], manifest or Manifest())
    own = [one for one in whole.caveats if one.sequence == result.name]
    return Experiment([result], own, whole.samples, whole.unsaved)


def _mended(folder: Path, retrack: Retrack | None) -> Result:
    """Return a sequence's results, once its files are whole and hold the edits in force."""
    for _ in range(_ROUNDS):
        settle(folder)
        with suppress(InputError):  # if it cannot be written, the spare is read
            restore_record(folder / RUN)
        if (result := Result.find(folder)) is None:
            raise damage(folder / RUN)
        damaged = result.damaged
        log, note = log_in(folder), note_of(result.record["found"])
        behind = log.path.exists() and note.get("shown") != log.digest
        if not (damaged or behind):
            return result
        if Result.open(folder).record != result.record:
            continue  # another program has just replaced the files
        with suppress(ChangedError):
            if TRACKS in damaged:
                if retrack is None:
                    raise damage(folder / TRACKS)
                retrack(result)
            elif damaged:
                result.restore(damaged)
            if behind:
                Session(Stored(folder, retrack)).save()
    raise ChangedError(f"{folder}: another program keeps writing to it. Try again when it is done.")


def _sorted_out(results: list[Result], faults: list[Caveat], manifest: Manifest) -> Experiment:
    """Decide which results count, and keep the gravest caveat about each sequence."""
    records = {one.name: one.record for one in results}
    stated = [
        one
        for one in manifest.caveats
        if (one.state == "failed" or one.sequence in records)
        and not (one.until and one.until == records.get(one.sequence, {}).get("fingerprint"))
    ]
    copies = _copies(results)
    uncounted = {one.sequence for one in (*stated, *copies) if one.state != "old"}
    unmeasured = [
        Caveat(one.name, "failed", f"It could not be measured. {one.unmeasured}")
        for one in results
        if one.unmeasured
    ]
    caveats: dict[str, Caveat] = {}
    for one in sorted([*stated, *faults, *copies, *unmeasured], key=lambda c: c.state == "old"):
        caveats.setdefault(one.sequence, one)
    return Experiment(
        [one for one in results if one.name not in uncounted],
        sorted(caveats.values(), key=lambda one: natural_key(one.sequence)),
        manifest.samples,
    )


def _copies(results: Sequence[Result]) -> list[Caveat]:
    """Return a caveat for each folder that is a copy of another, and would count it twice."""
    originals: dict[str, str] = {}
    return [
        Caveat(one.name, "left out", f"It is a copy of {original}.")
        for one in sorted(results, key=lambda one: one.name != one.record["name"])
        if (original := originals.setdefault(one.key, one.name)) != one.name
    ]


def _restore_records(out: Path, manifest: Manifest) -> None:
    for name in (EXPERIMENT, CALIBRATION):
        restore_record(out / name)
    if (out / UNFINISHED).exists() and not (out / EXPERIMENT).exists():  # its first run was killed
        write_record(out / EXPERIMENT, manifest.to_json())


def _join_tables(out: Path, experiment: Experiment) -> None:
    """Write the tables of all sequences, unless they were made from these very ones."""
    folder, sheet = out / TABLES, experiment.samples
    sources = {
        "sequences": {one.name: hash_of(one.record) for one in experiment.results},
        "manifest": hash_of([sheet and asdict(sheet), list(map(asdict, experiment.caveats))]),
    }
    settle(folder)
    restore_record(folder / CONTENTS)
    try:
        record = read_record(folder / CONTENTS) or {"files": []}
    except DamagedError:
        record = {"files": []}
    if not damaged_files(folder, record) and sources.items() <= record.items():
        return
    folders = {one.name: one.folder for one in experiment.results}
    tables = _with_caveats(traits.summarise(folders, sheet), experiment.caveats)
    with staged(folder, files_listed(folder / CONTENTS)) as draft:
        set_aside_changes(folder / CONTENTS)
        for name, table in tables.items():
            formats.write_csv(table, draft / f"{name}.csv")
        write_record(draft / CONTENTS, listing(draft) | sources)


def _with_caveats(
    tables: Mapping[str, pl.DataFrame], caveats: Sequence[Caveat]
) -> dict[str, pl.DataFrame]:
    """Add a table of the caveats, and mark the old sequences among the others."""
    if not caveats:
        return dict(tables)
    rows = [(one.sequence, one.state, one.reason) for one in caveats]
    listed = pl.DataFrame(rows, ["sequence", "caveat", "caveat_reason"], orient="row")
    if not tables:
        return {"caveats": listed}
    marks = listed.select("sequence", "caveat")
    return {
        **tables,
        "sequences": tables["sequences"].join(marks, "sequence", "left", maintain_order="left"),
        "caveats": listed,
        "dictionary": pl.concat(
            [tables["dictionary"], dictionary({"sequences": marks[:, 1:], "caveats": listed})]
        ),
    }
