"""World, .prj and .aux.xml files.

GDAL is never shown them: it would look for each on S3, and follow whatever they name.
"""

from dataclasses import dataclass

import numpy as np

from birdsurvey import storage
from birdsurvey.errors import ImageError
from birdsurvey.imagery.io.files import ImageFile

_MAX_BYTES = 10_000_000


@dataclass(frozen=True)
class Georeference:
    """As much of a georeference as one file gives."""

    crs: str | None = None
    transform: tuple[float, ...] | None = None
    """The first two rows of the matrix from pixels to the CRS."""
    nodata: tuple[float, ...] = ()
    """One value for all the bands, or one for each."""

    def __or__(self, other: "Georeference") -> "Georeference":
        nodata = self.nodata or other.nodata
        return Georeference(self.crs or other.crs, self.transform or other.transform, nodata)


def with_sidecars(file: ImageFile, own: Georeference) -> Georeference:
    """As in GDAL, .aux.xml overrules the file itself, which overrules a world file."""
    found = dict.fromkeys(_READERS, Georeference())
    for role in file.sidecars.keys() & _READERS.keys():
        entry = file.sidecars[role]
        try:
            data = storage.read(entry.path, 0, _MAX_BYTES) if entry.size else b""
            found[role] = _READERS[role](data.decode("utf-8-sig", "replace"))
        except (ValueError, SyntaxError) as error:
            if role == "aux" and own.transform:
                continue  # it most likely held no more than a histogram
            raise ImageError(
                f"{file.name}: {storage.name(entry.path)}, which places it, cannot be read "
                f"({error}). Export that file again, or remove it."
            ) from error
    return found["aux"] | own | found["world"] | found["prj"]


def _world(text: str) -> Georeference:
    a, d, b, e, x, y = (float(word.replace(",", ".")) for word in text.split())
    # A world file gives the middle of the first pixel, not its corner.
    return Georeference(transform=(a, b, x - (a + b) / 2, d, e, y - (d + e) / 2))


def _aux(text: str) -> Georeference:
    from defusedxml import ElementTree

    root = ElementTree.fromstring(text)
    transform = None
    if numbers := root.findtext("GeoTransform"):
        x, a, b, y, d, e = map(float, numbers.split(","))
        transform = (a, b, x, d, e, y)
    nodata = root.findtext("PAMRasterBand/NoDataValue")
    crs = root.findtext("SRS") or root.findtext(".//SpatialReference/WKT")
    if not transform and len(points := root.findall("GCPList/GCP")) >= 3:
        numbers_of = [
            [float(at.get(key, "")) for key in ("Pixel", "Line", "X", "Y")] for at in points
        ]
        pixels, ground = np.hsplit(np.array(numbers_of), 2)
        fit = np.linalg.lstsq(np.insert(pixels, 2, 1, axis=1), ground)[0]
        transform, crs = tuple(fit.T.ravel().tolist()), root.findall("GCPList")[0].get("Projection")
    return Georeference(_wkt(crs or ""), transform, (float(nodata),) if nodata else ())


def _prj(text: str) -> Georeference:
    return Georeference(_wkt(text))


def _wkt(text: str) -> str | None:
    """The text, unless it is a PROJ string, which can name files."""
    text = text.strip()
    return text if text.endswith("]") or text.upper().startswith("EPSG:") else None


_READERS = {"world": _world, "aux": _aux, "prj": _prj}
