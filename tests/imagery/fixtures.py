"""Pictures and files for these tests. A bird is one pure red pixel, as in tests.doubles."""

import io

import cv2
import numpy as np
import rasterio
from PIL import Image as Pillow
from PIL.ExifTags import IFD, Base

from birdsurvey import storage
from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader, arrange, describe, find_images, seen
from birdsurvey.imagery.masks import part

EAST, NORTH, GSD = 500_000, 6_000_000, 0.05


def ground(width=600, height=400, seed=0, fills_range=True):
    """Mottled ground with detail at every scale, which is never black or white."""
    rng, picture = np.random.default_rng(seed), np.zeros((height, width, 3), np.float32)
    for grain in (3, 8, 24, 80):
        noise = rng.normal(0, 15, (height // grain + 2, width // grain + 2, 1)) + np.zeros(3)
        noise += rng.normal(0, 3, noise.shape)
        picture += cv2.resize(noise.astype("f4"), (width, height), interpolation=cv2.INTER_CUBIC)
    picture = (picture + np.array([125, 120, 100])).clip(20, 230)
    if fills_range:  # Then it is read as it is, with no stretch.
        picture[height // 2 :][:3], picture[height // 2 :][3:6] = 4, 251
    return picture.astype(np.uint8)


def with_birds(picture, count, seed=0):
    """A copy with birds on it, each a white disc with a red middle, and their x and y."""
    rng, picture = np.random.default_rng(seed), picture.copy()
    across, down = picture.shape[1] // 12, picture.shape[0] // 12
    spots = rng.choice(across * down, count, replace=False)
    xy = np.column_stack([spots % across, spots // across]) * 12 + 6
    for x, y in xy.tolist():
        cv2.circle(picture, (x, y), 4, (245, 245, 245), -1)
    picture[xy[:, 1], xy[:, 0]] = (255, 0, 0)
    return picture, xy + 0.5


def utm(x=0, y=0):
    """The georeference of a picture whose corner is this pixel of one large grid."""
    transform = rasterio.Affine(GSD, 0, EAST + x * GSD, 0, -GSD, NORTH - y * GSD)
    return {"crs": "EPSG:32633", "transform": transform}


def save_raster(path, pixels, mask=None, tags=None, kinds=None, names=None, **profile):
    """Write height × width × bands with GDAL. The default is a tiled GeoTIFF."""
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    count, height, width = bands.shape
    options = profile if "driver" in profile else {"driver": "GTiff", "tiled": True} | profile
    shape = {"width": width, "height": height, "count": count, "dtype": bands.dtype}
    with rasterio.MemoryFile() as memory:
        with memory.open(**shape, **options) as file:
            if kinds:
                file.colorinterp = [rasterio.enums.ColorInterp[kind] for kind in kinds]
            if names:
                file.descriptions = names
            file.update_tags(**tags or {})
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
        storage.write(str(path), memory.read())
    return str(path)


def save_photo(path, pixels, taken_at=None, orientation=None, mode=None, **options):
    """Write a picture with Pillow, in the format that its name says."""
    exif, data = Pillow.Exif(), io.BytesIO()
    if taken_at:
        exif[IFD.Exif] = {Base.DateTimeOriginal: f"{taken_at:%Y:%m:%d %H:%M:%S}"}
    if orientation:
        exif[Base.Orientation] = orientation
    kind = Pillow.registered_extensions()["." + str(path).rpartition(".")[2].lower()]
    options = {"quality": 95, "subsampling": 0} | options if kind == "JPEG" else options
    Pillow.fromarray(pixels).convert(mode).save(data, kind, exif=exif.tobytes(), **options)
    storage.write(str(path), data.getvalue())
    return str(path)


def described(path, bands=None, confined=False):
    (file,) = find_images([path], confined).files
    return describe(file, bands)


def pixels_of(path, **options):
    with Reader(described(path, **options)) as reader:
        return reader.read()


def arranged(*inputs, **options):
    return arrange([describe(file) for file in find_images(inputs).files], **options)


def counted(layout):
    """By image name, the birds and the ground that a count would give."""
    birds, grounds = {}, {}
    for image in layout.images:
        with Reader(image) as reader:
            scene = reader.scene(Window(0, 0, image.width, image.height))
        if scene is not None:
            found = (scene.pixels[..., 0] == 255) & (scene.pixels[..., 1] == 0)
            for mask in (scene.valid, scene.wanted):
                found &= True if mask is None else mask[part(scene.inside)]
            birds[image.name], grounds[image.name] = np.argwhere(found)[:, ::-1] + 0.5, seen(scene)
    return birds, grounds


def group_totals(layout):
    birds, _ = counted(layout)
    return [sum(len(birds.get(name, ())) for name in group.images) for group in layout.groups]
