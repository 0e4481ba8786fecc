"""The files that a VRT joins, found without letting GDAL open them."""

import posixpath

from birdsurvey import storage


def vrt_members(path: str) -> set[str]:
    from defusedxml import ElementTree

    try:
        root = ElementTree.fromstring(storage.read(path))
    except (ElementTree.ParseError, ValueError):
        return set()  # it fails later, alone and with its cause
    members = set()
    for source in (*root.iter("SourceFilename"), *root.iter("SourceDataset")):
        member = (source.text or "").strip().replace("/vsis3/", "s3://")
        if source.get("relativeToVRT") == "1" and not member.startswith(("/", "s3://")):
            joined = posixpath.normpath(storage.join(storage.parent(path), member))
            member = joined.replace("s3:/", "s3://", 1) if storage.is_s3(path) else joined
        members.add(member)
    return members
