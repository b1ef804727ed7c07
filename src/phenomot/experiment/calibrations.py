"""The calibrations that short sequences share: made once, stored in OUT, and used again."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from phenomot.experiment.records import DamagedError, read_record, write_record

Json = dict[str, Any]
#: A calibration describes one detector and one set of cues, and serves only while these stay.
BASIS = ("model", "detector", "embedder", "pixels")
_STORED = ("calibrations", "bases", "sequences")


@dataclass
class CalibrationStore:
    """The stored calibrations, and which sequence was given which.

    Attributes:
        basis: Stands for this run's detector and cues. Calibrations on another are not offered.
        calibrations: Each one's JSON under its id, oldest first.
        bases: The basis of each, by id.
        sequences: For each sequence's key, the id of its `calibration` (None if it has no like and
            calibrates on its own), and the `fingerprint` that it had when that was decided.
    """

    basis: str = ""
    calibrations: dict[str, Json] = field(default_factory=dict)
    bases: dict[str, str] = field(default_factory=dict)
    sequences: dict[str, Json] = field(default_factory=dict)

    def load(self, path: Path) -> Self:
        """Read the stored calibrations, if there are any. Each run.json holds its own as well."""
        with suppress(DamagedError):
            if record := read_record(path):
                self.calibrations, self.bases, self.sequences = (record[name] for name in _STORED)
        return self

    def save(self, path: Path) -> None:
        """Store the calibrations."""
        write_record(path, {name: getattr(self, name) for name in _STORED})

    def assign(self, key: str, fingerprint: str, calibration: Json | None) -> None:
        """Note the calibration of one sequence."""
        name = None
        if calibration is not None:
            name = next((n for n, one in self.calibrations.items() if one == calibration), None)
            name = name or hashlib.sha256(json.dumps(calibration).encode()).hexdigest()[:12]
            self.calibrations[name], self.bases[name] = calibration, self.basis
        self.sequences[key] = {"calibration": name, "fingerprint": fingerprint}

    def decided(self, key: str, fingerprint: str) -> bool:
        """Return whether the sequence, as it is now, has been through pooling."""
        return bool(self.sequences.get(key, {}).get("fingerprint") == fingerprint)

    def offers(self, key: str, fingerprint: str) -> dict[str, Json]:
        """Return the calibrations that a sequence may take, by id, best first."""
        name = self.sequences.get(key, {}).get("calibration")
        own = {name: self.calibrations[name]} if name else {}
        if self.decided(key, fingerprint):
            return own
        return {
            n: one for n, one in (own | self.calibrations).items() if self.bases[n] == self.basis
        }
