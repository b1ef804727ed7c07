"""What a file that no reader takes seems to be, and what to give instead."""

import re

from phenomot.errors import InputError, first_few
from phenomot.formats import hdf5
from phenomot.formats.base import Probe

_A_TABLE = "a table with the columns frame, track, x and y"
_BY_SUFFIX = {
    ".pv": ("a video that TRex has converted", "In TRex, press S, and give the folder data"),
    ".results": ("TRex's own state", "In TRex, press S, and give the folder data"),
    ".trk": ("a track inside an EthoVision experiment", "In EthoVision, export the raw data"),
    ".evxt": ("an EthoVision experiment", "In EthoVision, export the raw data"),
    ".evz": ("a backup of an EthoVision experiment", "In EthoVision, export the raw data"),
    ".tox": ("a ToxTrac project", "Give its Tracking_RealSpace.txt"),
    ".ata": ("an AnimalTA project", "Give the CSV files in its folder coordinates"),
    ".szd": ("an ANY-maze experiment", f"Export {_A_TABLE}"),
    ".nwb": ("an NWB file", "Export its poses as SLEAP's analysis HDF5 or DeepLabCut's CSV"),
    ".nc": ("a netCDF file, as movement saves", "Save it with movement's to_dlc_file"),
    ".c3d": ("motion capture in three dimensions", f"Export {_A_TABLE}"),
    ".rds": ("an object of R", f"Save {_A_TABLE} with write.csv"),
    ".rdata": ("a workspace of R", f"Save {_A_TABLE} with write.csv"),
    ".zip": ("a ZIP archive", "Unpack it, and give the folder"),
    ".npz": ("NumPy arrays, but not the positions that TRex exports", f"Save {_A_TABLE}"),
}
_BY_START = {
    b"MATLAB": ("a MATLAB file, as from Ctrax or FlyTracker", f"Save {_A_TABLE} with writetable"),
    b"SQLite format": ("a database, as from FastTrack", f"Give its tracking.txt, or {_A_TABLE}"),
    b"\x93NUMPY": ("a NumPy array, which does not say what its axes are", f"Save {_A_TABLE}"),
    b"\x1f\x8b": ("a file packed with gzip", "Unpack it"),
    b"%PDF": ("a PDF document", f"Give {_A_TABLE}"),
}
_DEEPLABCUT_PICKLE = re.compile(r".*_(full|meta|assemblies|el|bx|sk)")


def seems(probe: Probe) -> tuple[str, str] | None:
    """Return what a file seems to be, and the remedy; None if it may be a table with a fault."""
    if known := _BY_SUFFIX.get(probe.path.suffix.lower()):
        return known
    if probe.head.startswith(b"\x80") and not probe.text:
        if _DEEPLABCUT_PICKLE.fullmatch(probe.path.stem):
            return (
                "one of DeepLabCut's working files",
                "Stitch its tracklets, and give the .h5 file",
            )
        return "a Python pickle, which is never run", f"Save {_A_TABLE}"
    if probe.head.startswith(hdf5.SIGNATURE):
        with hdf5.opened(probe.path) as file:
            names = first_few(sorted(file)) or "nothing"
        return (
            f"an HDF5 file with {names}, but not from DeepLabCut, SLEAP or idtracker.ai",
            f"Export {_A_TABLE}",
        )
    if probe.root:
        return (
            f"XML that starts with <{probe.root}>, but not from CVAT, LabelImg or TrackMate",
            f"Export {_A_TABLE}",
        )
    return next((one for start, one in _BY_START.items() if probe.head.startswith(start)), None)


def refusal(probe: Probe) -> InputError:
    """Return the error for a file in no known format."""
    if known := seems(probe):
        return InputError(f"{probe.path}: seems to be {known[0]}. {known[1]}.")
    return InputError(
        f"{probe.path}, line 1: not a format of detections that phenomot knows. Give a table with "
        "the columns frame, x, y, width and height, or name the --format."
    )
