"""Finding the images among the files that a user points at."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from birdsurvey import storage
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.imagery.io.extras import NO_PICTURE, PREVIEW, RAW, sort_files
from birdsurvey.imagery.io.formats import IMAGE_SUFFIXES, PICTURE_SUFFIXES, suffix_of
from birdsurvey.imagery.io.vrt import vrt_members
from birdsurvey.storage import Entry

_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_RESULT_FILE = re.compile(r"(.*)/(survey\.json$|images\.parquet$|\.birdsurvey/)")
_RESULT_PART = re.compile(r"\.(parquet|json|jsonl|html|bin|z)$")
_MAX_VRT_BYTES = 100_000_000
_HIDDEN = "it is hidden, or in a folder that a system keeps for itself"
_SIDECAR = "it is read with the image that it places or masks"
_JOINED = "it is a VRT or one of the files that a VRT joins, and the other side is counted"


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A file that should hold an image. It has not been opened yet."""

    name: str
    """The path below the inputs' common folder."""
    source: str
    size: int
    version: str
    """Changes when the file does, or a file that it depends on."""
    sidecars: Mapping[str, Entry] = field(default_factory=dict)
    """By role: world, prj, aux and mask."""
    confined: bool = False
    """True where the file is not trusted to name other files."""


@dataclass(frozen=True)
class Listing:
    files: list[ImageFile]
    aside: dict[str, str]
    """The name of each other file, with the reason why it is not counted."""

    @property
    def notes(self) -> list[str]:
        """A line for each reason why files that may show birds were set aside."""
        names: dict[str, list[str]] = {}
        for name, reason in self.aside.items():
            if reason not in (NO_PICTURE, PREVIEW, _SIDECAR, _JOINED):
                names.setdefault(reason, []).append(name)
        return [f"{some(alike, 5)}: set aside, since {why}." for why, alike in names.items()]


def find_images(inputs: Iterable[storage.PathLike], confined: bool = False) -> Listing:
    """The images in these files, folders and prefixes, in order of name.

    With `confined`, nothing that a file names is ever opened.
    """
    paths = list(dict.fromkeys(storage.absolute(path) for path in inputs))
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(_look_in, paths))
    common = _common_folder([folder for folder, *_ in found])
    entries = {entry.path: entry for _, listed, *_ in found for entry in listed}
    beside = {entry.path.lower(): entry for _, _, near, _ in found for entry in near}

    names = {
        path: path.removeprefix("s3://").removeprefix(common).lstrip("/")
        for path in sorted(entries)
    }
    reasons = {
        path: reason for *_, left in found for path, reason in left.items() if path not in paths
    }
    sidecars = {path: _sidecars(path, beside) for path in names if path not in reasons}
    reasons |= {at.path: _SIDECAR for some in sidecars.values() for at in some.values()}
    reasons |= sort_files({names[at]: entries[at] for at in names if at not in reasons})
    files = []
    for path, name in names.items():
        if path not in reasons:
            entry = entries[path]
            version = " ".join(each.version for each in (entry, *sidecars[path].values()))
            files.append(ImageFile(name, path, entry.size, version, sidecars[path], confined))
    if not files:
        way_out = (
            "Camera RAW files are not read: export them as JPEG or TIFF."
            if RAW in reasons.values()
            else "Give JPEG, TIFF, PNG, JPEG 2000 or VRT files, or a folder of them."
        )
        raise UsageError(f"{', '.join(paths[:3]) or 'No input'}: there are no images. {way_out}")
    kept = _without_repeats(files)
    counted = {file.source for file in kept}
    aside = {name: reasons.get(at, _JOINED) for at, name in names.items() if at not in counted}
    return Listing(kept, aside)


def some(names: Sequence[str], most: int = 1) -> str:
    """The first few names, and how many more there are."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def damaged(file: ImageFile, cause: str) -> ImageError:
    return ImageError(
        f"{file.name}: the file is cut short or damaged ({cause}). It has {file.size:,} bytes. "
        "Copy it again from the card, or export it again."
    )


def refusal(file: ImageFile) -> ImageError:
    return ImageError(
        f"{file.name}: it points at other files, and those are not followed here. "
        "Upload the images themselves."
    )


def _look_in(path: str) -> tuple[str, list[Entry], list[Entry], dict[str, str]]:
    """An input's folder, its files, those that may be sidecars, and those that are hidden."""
    if entry := storage.stat(path):
        if storage.name(path).startswith("._"):
            return storage.parent(path), [], [], {}
        near = [storage.stat(each) for each in _sidecar_roles(path)]
        return storage.parent(path), [entry], [each for each in near if each], {}
    entries = list(storage.list_files(path, broken_links=True))
    if not entries:
        raise UsageError(f"{path}: there is no such file, or the folder is empty. Check the path.")
    matches = (_RESULT_FILE.match(entry.path) for entry in entries)
    results = tuple({f"{result[1]}/" for result in matches if result})
    densities = tuple(f"{result}density/" for result in results)
    kept, unseen = [], {}
    for entry in entries:
        is_picture = suffix_of(entry.path) in PICTURE_SUFFIXES
        if hidden(entry.path.removeprefix(path)):
            if not is_picture or "/._" in entry.path or "/.birdsurvey/" in entry.path:
                continue
            unseen[entry.path] = _HIDDEN
        elif entry.path.startswith(densities) or (
            entry.path.startswith(results) and _RESULT_PART.search(entry.path)
        ):
            continue
        kept.append(entry)
    return path, kept, kept, unseen


def hidden(path: str) -> bool:
    """Whether a relative path is one that a system or a file server keeps for itself."""
    return any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in path.split("/"))


def _common_folder(folders: Sequence[str]) -> str:
    parts = posixpath.commonprefix([folder.removeprefix("s3://").split("/") for folder in folders])
    return "/".join(parts)


def _sidecar_roles(path: str) -> dict[str, str]:
    """The paths at which an image's sidecars may lie, each with its role."""
    if suffix_of(path) not in IMAGE_SUFFIXES:
        return {}
    stem, suffix = posixpath.splitext(path)
    suffix = suffix.lower()
    endings = {".wld": "world", f"{suffix}w": "world", f"{suffix[:2]}{suffix[-1]}w": "world"}
    endings[".prj"] = "prj"
    return {f"{path}.aux.xml": "aux", f"{path}.msk": "mask"} | {
        stem + spelt: role for end, role in endings.items() for spelt in (end, end.upper())
    }


def _sidecars(path: str, beside: Mapping[str, Entry]) -> dict[str, Entry]:
    roles = _sidecar_roles(path).items()
    return {role: beside[each.lower()] for each, role in roles if each.lower() in beside}


def _without_repeats(files: list[ImageFile]) -> list[ImageFile]:
    """A VRT and the files that it joins show the same ground, so only one side is kept."""
    by_source = {file.source: file for file in files}
    for file in files:
        if suffix_of(file.source) != ".vrt" or file.size > _MAX_VRT_BYTES:
            continue
        members = vrt_members(file.source) - {file.source}
        if file.confined:
            if members and members <= by_source.keys():
                del by_source[file.source]
        elif file.source in by_source:
            found = [by_source.pop(each, None) or storage.stat(each) for each in sorted(members)]
            version = " ".join(each.version for each in (file, *found) if each)
            by_source[file.source] = replace(file, version=version)
    return list(by_source.values())
