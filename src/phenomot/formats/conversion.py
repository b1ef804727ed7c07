"""Converting one sequence or many, without ever writing over an input."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.formats import registry
from phenomot.formats.registry import Source


def convert(
    sources: Sequence[Source],
    out: str | os.PathLike[str],
    to: str | None = None,
    overwrite: bool = False,
) -> Iterator[tuple[Detections, Path]]:
    """Write each sequence in the format `to`, and yield it with its path.

    One sequence goes to `out` itself. Several go into the folder `out`, under their names; so does
    one, if `out` is a folder or has no suffix and the format is a single file.
    """
    out = Path(out)
    chosen = registry.writer_for(out, to)
    if len(sources) > 1 and to is None:
        raise InputError(
            f"{out}: there are {len(sources)} sequences. "
            f"Give a folder and --to {chosen.name}, or pick one with --sequence."
        )
    into = len(sources) > 1 or (chosen.suffix is not None and (out.is_dir() or not out.suffix))
    targets = [out / f"{one.name}{chosen.suffix or ''}" if into else out for one in sources]
    inputs = {path.resolve() for one in sources for path in (one.path, *one.files())}
    for target in targets:
        if target.resolve() in inputs:
            raise InputError(
                f"{target}: this is also the input. Choose another name for the output."
            )
        if target.is_file() and not overwrite:
            raise InputError(f"{target}: already exists. Choose another name, or give --overwrite.")
    for source, target in zip(sources, targets, strict=True):
        table = source.read()
        registry.write(table, target, chosen.name)
        yield table, target
