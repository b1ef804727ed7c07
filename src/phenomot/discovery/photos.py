"""The photos in a folder, by subject, and the videos, stacks and series under a path."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.discovery import filenames, series
from phenomot.discovery.dates import in_digits
from phenomot.discovery.fields import comparable, is_time_name
from phenomot.discovery.patterns import read_names
from phenomot.discovery.series import ONLY, OTHERS, WHOLE, Series, UnclearNamesError
from phenomot.discovery.syntax import SEQUENCE, TIME, depth_of, pieces_of
from phenomot.errors import PhenomotWarning, first_few

_DERIVED = re.compile(
    r"(?<![a-z])(labels?|masks?|segmentations?|segmented|annotations?|annotated|instances?"
    r"|man_track|depth|overlay|thumb(nail)?)(?![a-z])",
    re.I,
)
# These might also be genotypes, so they count only beside a photo of otherwise the same name.
_PERHAPS_DERIVED = re.compile(
    r"(?<![a-z])(gt|seg|fg|bw|bin|binary|pred|prediction|cp|centers)(?![a-z])", re.I
)
_PHOTO_WORD = re.compile(r"(?<![a-z])(img|image|rgb|raw|photo|frame|orig(inal)?)(?![a-z])", re.I)
_JPEG = (".jpg", ".jpeg")


@dataclass(frozen=True)
class Recording:
    """One sequence of frames that has not been opened yet.

    Attributes:
        name: After its file's stem, its folder or its subject.
        path: The video, stack or folder of photos, for `open_frames`.
        home: The file or folder that stands for it: for plant/images/, plant/.
        part: Which series of the folder it is, if the photos' names say.
        photos: The names of its photos, from `path`.
    """

    name: str
    path: Path
    home: Path
    part: str | None = None
    photos: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Path) -> Self:
        """Return the recording that is a file, or the photos in a folder."""
        path = path.absolute()
        if path.is_file():
            return cls(path.stem, path, path)
        home = path.parent if path.name.lower() in filenames.PHOTO_FOLDERS else path
        return cls(home.name or path.name, path, home)


def photos_among(names: Sequence[str]) -> list[str]:
    """Return the names of pictures, without the masks and such that lie beside them."""
    images = [name for name in names if name.lower().endswith(IMAGES)]
    jpegs = {filenames.without_suffix(name) for name in images if name.lower().endswith(_JPEG)}
    images = [
        n for n in images if n.lower().endswith(_JPEG) or filenames.without_suffix(n) not in jpegs
    ]
    images = [name for name in images if not _DERIVED.search(filenames.stem(name))] or images
    marked = {name for name in images if _PERHAPS_DERIVED.search(filenames.stem(name))}
    if not marked:
        return images

    def bare(name: str) -> str:
        return comparable(
            _PHOTO_WORD.sub("", _PERHAPS_DERIVED.sub("", filenames.without_suffix(name)))
        )

    originals = {bare(name) for name in images if name not in marked}
    return [name for name in images if name not in marked or bare(name) not in originals]


def photos_in(folder: Path) -> list[str]:
    """Return the names of a folder's own pictures, in natural order."""
    return photos_among([path.name for path in filenames.files_in(folder, IMAGES)])


def are_labels(names: Sequence[str]) -> bool:
    """Return whether pictures are all named as masks are, and none is a JPEG."""
    return all(
        filenames.LABEL_WORD.search(filenames.stem(name)) and not name.lower().endswith(_JPEG)
        for name in names
    )


def names_below(folder: Path, pattern: str | None, *, labels: bool = False) -> list[str]:
    """Return the files of a folder that lie in a folder for each time, or as deep as a pattern.

    Folders of labels are looked into only if `labels` is set.
    """

    def inner(above: Path) -> list[Path]:
        return [
            one
            for one in filenames.folders_in(above)
            if not filenames.is_results(one) and (labels or not filenames.is_label_folder(one))
        ]

    if depth := depth_of(pattern):
        folders = [folder]
        for _ in range(depth):
            folders = [one for above in folders for one in inner(above)]
        paths = [path for one in folders for path in filenames.files_in(one)]
    else:
        paths = []
        for day in (one for one in inner(folder) if is_time_name(in_digits(one.name))):
            listed = {one: filenames.files_in(one) for one in (day, *inner(day))}
            if any(path.suffix.lower() in VIDEOS for some in listed.values() for path in some):
                continue  # Pictures beside a video are its background or its thumbnail.
            for one, some in listed.items():
                known = one.name.lower() in filenames.PHOTO_FOLDERS or filenames.is_label_folder(
                    one
                )
                if one == day or known or len({p.stem for p in some}) <= series.FEW_AT_ONCE:
                    paths += some
    return [path.relative_to(folder).as_posix() for path in paths]


def series_below(folder: Path, names: list[str], pattern: str | None, whole: bool) -> Series:
    """Return the series that files in several folders form; none if each folder is its own."""
    groups = series_in(folder, names, pattern, whole)
    homes = [{filenames.folder_name(name) for name in some} for some in groups.values()]
    apart = all(len(some) == 1 for some in homes) and len(set().union(*homes)) == len(homes)
    several = any(len(some) > 1 for some in groups.values())
    if not series.subjects_in(groups) or (apart and several and not pattern):
        return {}
    return groups


def series_in(folder: Path, names: list[str], pattern: str | None, whole: bool) -> Series:
    """Return the series among some files of a folder, whose own name may say when or what."""
    own, prefix = folder.absolute().name, ""
    if not any("/" in name for name in names):
        prefix = (
            f"{own}/" if depth_of(pattern) or (not pattern and is_time_name(in_digits(own))) else ""
        )
    try:
        groups = series.split([prefix + name for name in names], folder, pattern)
    except UnclearNamesError:
        if not whole:
            raise
        return {WHOLE: names}
    if whole and len(series.subjects_in(groups)) > 1:
        return {WHOLE: names}
    return {label: [name.removeprefix(prefix) for name in some] for label, some in groups.items()}


def photo_series(folder: Path, pattern: str | None = None, whole: bool = False) -> Series:
    """Return the photos of a folder by subject. They may lie in a folder for each day."""
    own, below = photos_in(folder), photos_among(names_below(folder, pattern))
    if len(below) >= len(own) and (groups := series_below(folder, below, pattern, whole)):
        return groups | ({OTHERS: own + groups.get(OTHERS, [])} if len(own) > 1 else {})
    return series_in(folder, own, pattern, whole)


def warn_of_strays(folder: Path, groups: Series) -> None:
    """Name the photos that belong to no series."""
    if strays := groups.get(OTHERS):
        verb = "is" if len(strays) == 1 else "are"
        message = f"{folder}: {first_few(strays)} {verb} left out, as not named like the others."
        warnings.warn(message, PhenomotWarning, stacklevel=2)


def misfit(where: object, pattern: str | None, name: str) -> UnclearNamesError:
    """Return the error for a pattern that fits no name."""
    return UnclearNamesError(
        f'{where}: --name-pattern "{pattern}" fits none of the names, such as {name}. Write it '
        f"like them, with {SEQUENCE} for the subject, {TIME} for the time and * for anything else."
    )


@dataclass
class Finder:
    """A search for recordings. Labels, depth images and results are left out.

    Attributes:
        is_stack: Whether a picture file holds a whole sequence, as an icon does not.
        pattern: The user's `--name-pattern`.
        whole: Whether a folder's photos are one recording, whatever their names show.
        skip: Files and folders that are not looked at.
    """

    is_stack: Callable[[Path], bool]
    pattern: str | None = None
    whole: bool = False
    skip: Callable[[Path], bool] = lambda _: False
    _seen: set[Path] = field(default_factory=set)
    _misfits: dict[Path, Series] = field(default_factory=dict)

    def find(self, path: Path) -> list[Recording]:
        """Return the recordings at or under a path."""
        path = path.resolve()
        if not path.exists() or self.skip(path):
            return []
        if path.is_file():
            return [Recording.of(path)] if path.suffix.lower() in IMAGES + VIDEOS else []
        recordings = list(self._walk(path, frozenset(), alone=False))
        if not recordings and not self._misfits and len(photos_in(path)) == 1:
            recordings = list(self._of_series(path, self._series(path)))
        for folder, strays in self._misfits.items():
            if not any(one.photos for one in recordings):
                raise misfit(folder, self.pattern, strays[OTHERS][0])
            warn_of_strays(folder, strays)
        return recordings

    def _walk(self, folder: Path, taken: Collection[Path], alone: bool) -> Iterator[Recording]:
        """`taken`: photos of a series further up. `alone`: whether one photo is a sequence here."""
        if folder.resolve() in self._seen or self.skip(folder.resolve()):
            return
        self._seen.add(folder.resolve())
        own = [folder / name for name in photos_in(folder) if folder / name not in taken]
        stacks = self._stacks(folder, own)
        yield from map(Recording.of, stacks)
        groups = {} if stacks else self._series(folder, taken)
        photos = {folder / name for some in groups.values() for name in some}
        # A lone picture among other things is a thumbnail or a figure.
        if photos != set(own[:1]) or alone or folder.name.lower() in filenames.PHOTO_FOLDERS:
            yield from self._of_series(folder, groups)
        taken = {*taken, *photos}
        inner = [
            one
            for one in filenames.folders_in(folder)
            if not filenames.is_label_folder(one) and not filenames.is_results(one)
        ]
        self._check_siblings(folder, inner, taken)
        lone = _of_one_photo(inner)
        for entry in filenames.in_order([*inner, *filenames.files_in(folder, VIDEOS)]):
            if entry.is_dir():
                yield from self._walk(entry, taken, entry in lone)
            elif not self.skip(entry.resolve()) and (
                entry.suffix.lower() != ".gif" or self.is_stack(entry)
            ):
                yield Recording.of(entry)

    def _stacks(self, folder: Path, pictures: list[Path]) -> list[Path]:
        """Return a folder's stacks. Its first and middle pictures say whether to open them all."""
        if not pictures or not any(map(self.is_stack, {pictures[0], pictures[len(pictures) // 2]})):
            return []
        stacks = list(filter(self.is_stack, pictures))
        photos = [path.name for path in filenames.without(pictures, stacks)]
        if len(photos) > max(len(stacks), series.FEW_AT_ONCE):
            message = (
                f"{folder}: {first_few(photos)} are left out, since they lie beside a stack, "
                f"{stacks[0].name}. If they are a series, give them a folder of their own."
            )
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        return stacks

    def _series(self, folder: Path, taken: Collection[Path] = ()) -> Series:
        names = photos_in(folder) or photos_among(names_below(folder, self.pattern))
        first = folder / names[0] if names else None
        if first is None or first in taken:
            return {}
        if first.parent != folder and (self.skip(first.parent.resolve()) or self.is_stack(first)):
            return {}
        return photo_series(folder, self.pattern, self.whole)

    def _of_series(self, folder: Path, groups: Series) -> Iterator[Recording]:
        if not (subjects := series.subjects_in(groups)):
            self._misfits |= {folder: groups} if groups else {}
            return
        warn_of_strays(folder, groups)
        whole = Recording.of(folder)
        for label, names in subjects.items():
            # A sample sheet knows plant2 by that name. Mere numbers need the folder's beside them.
            name = label if re.search(r"[^\W\d_]", label) else f"{whole.name}-{label}"
            name = whole.name if label in (ONLY, WHOLE) else filenames.safe_name(name)
            yield replace(whole, name=name, part=label or None, photos=tuple(names))

    def _check_siblings(self, folder: Path, inner: list[Path], taken: Collection[Path]) -> None:
        """Ask about a/plant1.jpg, a/plant2.jpg and b/plant1.jpg: the folders may be days."""
        if self.pattern or self.whole:
            return
        holders = defaultdict(list)
        for one in (one for one in inner if not self.skip(one.resolve())):
            names = [name for name in photos_in(one) if one / name not in taken]
            if len(names) > 1 and series.are_subjects(names):
                for name in names:
                    holders[name].append(f"{one.name}/{name}")
        if twice := next((some for some in holders.values() if len(some) > 1), None):
            raise UnclearNamesError(
                f"{folder}: {twice[0]} and {twice[1]} may show one subject at two times, or be "
                f'parts of two series. Say which: --name-pattern "{TIME}/{SEQUENCE}" for a folder '
                f'for each time; or --name-pattern "{SEQUENCE}/{TIME}" for one for each series.'
            )


def _of_one_photo(folders: list[Path]) -> list[Path]:
    """Return the folders whose only photo begins a series, as figures/plot.png does not."""
    lone = {
        folder: names[0]
        for folder in folders
        if len(names := photos_in(folder)) == 1
        and not (filenames.files_in(folder, VIDEOS) or filenames.folders_in(folder))
    }
    if len(lone) == len(folders) > 1:
        return folders
    return [
        folder
        for folder, name in lone.items()
        if re.search(r"\d|^photos/", f"{folder.name}/{filenames.stem(name)}")
    ]


def times_of(names: Sequence[str], folder: Path, pattern: str | None) -> dict[str, str]:
    """Return the part of each name that a pattern takes for its time."""
    if not pattern or TIME not in pieces_of(pattern):
        return {}
    for prefix in ("", f"{folder.absolute().name}/"):
        if len(readings := read_names(pattern, [prefix + name for name in names])) == len(names):
            return {name: readings[prefix + name].time for name in names}
    return {}
