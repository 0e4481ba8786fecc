import numpy as np
import pytest
import rasterio

from tests.doubles import UTM, count_dots, dotted


def test_a_bird_on_one_tile_is_judged_with_the_flock_on_the_next(tmp_path):
    def scores(name, east_m):
        beside = UTM | {"transform": rasterio.Affine.translation(east_m, 0) @ UTM["transform"]}
        dotted(tmp_path / name / "flock.tif", birds=40, **UTM)
        dotted(tmp_path / name / "stray.tif", birds=1, seed=1, **beside)
        birds = count_dots(tmp_path / name, tmp_path / f"{name}-out", group_by="all").birds
        return np.array(birds["score"][birds["image"] == "stray.tif"])

    dotted(tmp_path / "stray.tif", birds=1, seed=1, **UTM)
    alone = count_dots(tmp_path / "stray.tif", tmp_path / "out").birds["score"][0]
    assert scores("near", 12) > alone + 0.2
    assert scores("far", 5000) == pytest.approx(alone, abs=0.01)
