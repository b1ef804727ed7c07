"""The JSON files of a result folder, each of which states its format."""

import json
from pathlib import Path
from typing import Any

from phenomot import __version__
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.formats import atomic

#: Raise this when a change would mislead an earlier release. Every earlier format must still open.
FORMAT = 1
RUN = "run.json"  # in each sequence's folder
EXPERIMENT = "experiment.json"  # these three lie beside the sequences' folders
CALIBRATION = "calibration.json"
TABLES = "tables"
CONTENTS = "contents.json"  # in TABLES


def write_record(path: Path, content: dict[str, Any]) -> None:
    """Write `content` under the format and product versions."""
    record = {"format_version": FORMAT, "product": "phenomot", "version": __version__, **content}
    text = json.dumps(record, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    atomic.write_bytes(path, (text + "\n").encode(errors="backslashreplace"))


def read_record(path: Path) -> dict[str, Any] | None:
    """Return a record; None if there is no such file, or another program wrote it."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot be read ({error}). Restore it, or choose another result folder."
        ) from error
    if not isinstance(record, dict) or record.get("product") != "phenomot":
        return None
    check_version(record.get("format_version"), FORMAT, path, record.get("version"))
    return record
