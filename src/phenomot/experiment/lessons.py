"""Which of a run's recordings the clicks of `--examples` are on. The others learn from that one."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from phenomot import vision
from phenomot.data.order import loose_name
from phenomot.data.table import LINE
from phenomot.errors import InputError, first_few
from phenomot.experiment.inputs import Input
from phenomot.experiment.pixels import Lesson
from phenomot.experiment.settings import Settings


def lessons_for(
    inputs: Sequence[Input], settings: Settings, peers: Sequence[Input] | None = None
) -> dict[str, Lesson]:
    """Return what each sequence learns from, by name: its own clicks, or else the first's.

    Args:
        peers: In the repeat of one sequence, the other recordings of its run that have results.
    """
    recordings = [one for one in inputs if one.media]
    if not settings.examples or not recordings:
        return {}
    path = settings.files["examples"]
    rows = vision.read_examples(path, settings.decimal)
    owners: dict[int, Input] = {}  # by line
    for line, sequence, file in rows.select(LINE, "sequence", "file").iter_rows():
        named = [one for one in recordings if _is_named(one, sequence, file)]
        named = named or [one for one in peers or () if _is_named(one, sequence, file)]
        if len(named) != 1 and (sequence or len(recordings) > 1):
            if owners and peers is not None:
                continue  # on a recording that failed, and from which no other learns
            raise InputError(
                f"{path}, line {line}: it does not say which recording was clicked on. Add a "
                f"column sequence, with one of {first_few([one.name for one in recordings])}."
            )
        owners[line] = (named or recordings)[0]
    own = {
        one.name: rows.filter([owners.get(line) is one for line in rows[LINE]])
        for one in owners.values()
    }
    teacher = next(iter(owners.values()))
    first = Lesson(own[teacher.name], teacher.media, teacher.part)
    return {one.name: Lesson(own[one.name]) if one.name in own else first for one in recordings}


def _is_named(recording: Input, sequence: str | None, file: str | None) -> bool:
    if sequence:
        return loose_name(sequence) == loose_name(recording.name)
    wanted = PurePosixPath((file or "").replace("\\", "/")).parts
    return bool(file) and any(one.parts[-len(wanted) :] == wanted for one in recording.pictures())
