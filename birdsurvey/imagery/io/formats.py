"""The formats of pictures, by their first bytes and by the endings of their names."""

import posixpath
import re

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo", ".heic", ".heif", ".hif", ".avif", ".gif"}
    | {".tif", ".tiff", ".btf", ".tf8", ".png", ".jp2", ".j2k", ".webp", ".bmp", ".img", ".vrt"}
)
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".eip", ".fff", ".gpr", ".iiq", ".nef"}
    | {".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".sr2", ".srw", ".x3f"}
)
UNREAD_SUFFIXES = frozenset(
    {".ecw", ".jxl", ".sid", ".ntf", ".nitf", ".pix", ".bil", ".bip", ".bsq", ".mbtiles", ".exr"}
    | {".psd", ".psb", ".xcf", ".tga", ".pcx", ".ppm", ".pgm", ".pnm", ".jxr", ".qoi", ".dds"}
)
"""Pictures that we cannot decode. They fail by name, so that none is left out in silence."""
PICTURE_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | UNREAD_SUFFIXES
ARCHIVE_SUFFIXES = frozenset({".zip", ".7z", ".rar", ".tar", ".gz", ".tgz"})

SIGNATURE_BYTES = 1024
# The first bytes choose the driver, so that nothing can pass itself off under another suffix.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "PNG": rb"\x89PNG",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "HFA": rb"EHFA_HEADER_TAG",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(avi[fs]|mif1.{4,24}avif)",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "VRT": rb".*<VRTDataset",
}


def format_of(start: bytes) -> str | None:
    """The format of the file that starts so, by GDAL's name for it where GDAL reads it."""
    found = (name for name, bytes_ in _SIGNATURES.items() if re.match(bytes_, start, re.DOTALL))
    return next(found, None)


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
