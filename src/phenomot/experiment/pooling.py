"""The calibrations that short sequences share: made once, stored in OUT, and used again."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from phenomot.experiment.records import read_record, write_record

Json = dict[str, Any]


@dataclass
class Pooled:
    """The stored calibrations, and which sequence was given which.

    Attributes:
        calibrations: Each one's JSON under its id, oldest first.
        sequences: For each sequence's key, the id of its `calibration` (None if it has no like and
            calibrates on its own), and the `fingerprint` that it had when that was decided.
    """

    calibrations: dict[str, Json] = field(default_factory=dict)
    sequences: dict[str, Json] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the stored calibrations; there are none if the file is absent."""
        record = read_record(path)
        return cls(record["calibrations"], record["sequences"]) if record else cls()

    def save(self, path: Path) -> None:
        """Store the calibrations."""
        write_record(path, {"calibrations": self.calibrations, "sequences": self.sequences})

    def assign(self, key: str, fingerprint: str, calibration: Json | None) -> None:
        """Note the calibration of one sequence."""
        name = None
        if calibration is not None:
            name = next((n for n, one in self.calibrations.items() if one == calibration), None)
            name = name or hashlib.sha256(json.dumps(calibration).encode()).hexdigest()[:12]
            self.calibrations[name] = calibration
        self.sequences[key] = {"calibration": name, "fingerprint": fingerprint}

    def decided(self, key: str, fingerprint: str) -> bool:
        """Return whether the sequence, as it is now, has been through pooling."""
        return bool(self.sequences.get(key, {}).get("fingerprint") == fingerprint)

    def offers(self, key: str, fingerprint: str) -> dict[str, Json]:
        """Return the calibrations that a sequence may take, by id, best first."""
        name = self.sequences.get(key, {}).get("calibration")
        own = {name: self.calibrations[name]} if name else {}
        return own if self.decided(key, fingerprint) else own | self.calibrations
