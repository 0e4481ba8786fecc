"""The files among the imagery that are not to be counted, each with the reason."""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from birdsurvey import storage
from birdsurvey.imagery.io import formats
from birdsurvey.imagery.io.formats import suffix_of
from birdsurvey.storage import Entry

RAW = "it is a camera RAW file, and those are not read"
VIDEO = "it is a video, and those are not read"
NO_PICTURE = "it is not a picture"
PREVIEW = "it is a preview of another file"
WEB_TILE = "it is a tile of a web map, and sharper imagery is counted"
BY_PRODUCT = "it is a by-product of making a mosaic"
IN_MOSAIC = "the mosaic that was made from it is counted"
UNPACKED = "it is an archive whose pictures lie beside it"

_KNOWN = {
    VIDEO: ".mp4 .mov .avi .mts .m4v .mkv .mpg .wmv .lrv .lrf .3gp",
    PREVIEW: ".ovr .rrd .aux .thm .scr .msk",
    NO_PICTURE: ".txt .csv .tsv .json .xml .yaml .yml .md .pdf .html .log .srt .db .ini .parquet "
    ".geojson .shp .shx .dbf .prj .cpg .kml .kmz .pnt .xlsx .docx .las .laz .safetensors .hdr",
}
_REASONS = {suffix: reason for reason, suffixes in _KNOWN.items() for suffix in suffixes.split()}
_REASONS |= dict.fromkeys(formats.RAW_SUFFIXES, RAW)
_TILE = re.compile(r"(.*?)(?:^|/)([12]?\d)/(0|[1-9]\d*)/(0|[1-9]\d*)\.(?:png|jpe?g|webp)")
_WORK_FOLDER = re.compile(
    r"(^|/)(odm_(texturing|meshing|report|filterpoints|georeferencing)\w*|opensfm|3d_tiles"
    r"|entwine_pointcloud|d[st]m_tiles|1_initial|2_densification)/"
)
_ODM_MOSAIC = re.compile(r"(.*/|)odm_orthophoto/odm_orthophoto\.tif")


def sort_files(entries: Mapping[str, Entry]) -> dict[str, str]:
    """The reasons, by path, for those of these named files that are no imagery to count."""
    reasons: dict[str, str | None] = {name: _REASONS.get(suffix_of(name)) for name in entries}
    # ENVI's pixels have no signature and any ending, and are told by the header beside them.
    envi = {name[:-4] for name in entries if suffix_of(name) == ".hdr"}
    unknown = [
        name
        for name, reason in reasons.items()
        if not reason
        and suffix_of(name) not in formats.PICTURE_SUFFIXES
        and envi.isdisjoint([name, posixpath.splitext(name)[0]])
    ]
    present = {(storage.name(name), entry.size) for name, entry in entries.items()}
    with ThreadPoolExecutor(16) as pool:
        verdicts = pool.map(partial(_by_content, present), [entries[name] for name in unknown])
        reasons |= dict(zip(unknown, verdicts, strict=True))
    reasons |= _derived([name for name, reason in reasons.items() if not reason])
    return {entries[name].path: reason for name, reason in reasons.items() if reason}


def _by_content(present: set[tuple[str, int]], entry: Entry) -> str | None:
    """None for what may hold pictures. If it cannot be read as one, it then fails by name."""
    suffix = suffix_of(entry.path)
    if suffix == ".gz" and suffix_of(entry.path[:-3]) not in {*formats.PICTURE_SUFFIXES, ".tar"}:
        return NO_PICTURE
    if entry.version == storage.BROKEN_LINK or suffix in formats.ARCHIVE_SUFFIXES - {".zip"}:
        return None
    with storage.open_file(entry.path, entry.size, formats.SIGNATURE_BYTES) as stream:
        if suffix == ".gpkg":  # Its tables of map tiles have this column.
            return None if b"tile_data" in stream.read(1 << 20) else NO_PICTURE
        if suffix != ".zip":
            kind = formats.format_of(stream.read(formats.SIGNATURE_BYTES))
            return None if kind and kind != "VRT" else NO_PICTURE
        try:
            members = zipfile.ZipFile(stream).infolist()
        except (zipfile.BadZipFile, OSError, ValueError):
            return None
    pictures = {
        (posixpath.basename(member.filename), member.file_size)
        for member in members
        if suffix_of(member.filename) in formats.PICTURE_SUFFIXES | formats.ARCHIVE_SUFFIXES
        and "/._" not in member.filename
    }
    return NO_PICTURE if not pictures else UNPACKED if pictures <= present else None


def _derived(pictures: list[str]) -> dict[str, str]:
    """What mapping software made from the imagery. Of web tiles alone, the sharpest are kept."""
    reasons = {name: BY_PRODUCT for name in pictures if _WORK_FOLDER.search(name)}
    for mosaic in filter(None, map(_ODM_MOSAIC.fullmatch, pictures)):
        for folder, reason in (("odm_orthophoto/", BY_PRODUCT), ("images/", IN_MOSAIC)):
            inside = (at for at in pictures if at.startswith(mosaic[1] + folder))
            reasons |= {name: reason for name in inside if name != mosaic[0]}
    pyramids: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for name in pictures:
        if name not in reasons and (tile := _TILE.fullmatch(name)):
            pyramids[tile[1]][tuple(map(int, tile.groups()[1:]))] = name
    sharpest = []
    for folder, tiles in pyramids.items():
        # Folders named by month and day look alike, but their numbers do not nest.
        nested = sum((zoom - 1, x // 2, y // 2) in tiles for zoom, x, y in tiles)
        if "tiles" in storage.name(folder).lower() or nested > len(tiles) / 2:
            reasons |= dict.fromkeys(tiles.values(), WEB_TILE)
            deepest = max(tiles)[0]
            sharpest += [name for at, name in tiles.items() if at[0] == deepest]
    if len(reasons) < len(pictures):
        return reasons
    return {name: reasons[name] for name in reasons.keys() - set(sharpest)} if sharpest else {}
