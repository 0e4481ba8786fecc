"""With the bundled model, how and where a job runs does not change its birds."""

import pytest
import rasterio
from scipy.spatial import KDTree

import birdsurvey
from birdsurvey import storage
from birdsurvey.synthetic.drawing import colony
from tests.doubles import UTM, places


def test_tile_size_workers_and_s3_do_not_change_the_birds(bucket, tmp_path):
    pixels, truth = colony(7200, 600, 500, seed=3)
    mosaic = tmp_path / "colony.tif"
    with rasterio.open(mosaic, "w", "GTiff", 7200, 600, 3, dtype="uint8", tiled=True, **UTM) as new:
        new.write(pixels.transpose(2, 0, 1))
    storage.write(f"{bucket}/colony.tif", mosaic.read_bytes())

    here = birdsurvey.count(mosaic, tmp_path / "out", tile_size=2048, device="cpu")
    there = birdsurvey.count(bucket, f"{bucket}/out", tile_size=512, device="cpu", workers=2)

    assert here.total == pytest.approx(len(truth), rel=0.15)
    assert there.total == here.total
    assert KDTree(places(here)).query(places(there))[0].max() < 1
    assert there.record.work.blocks == 4
