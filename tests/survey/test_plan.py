from types import SimpleNamespace

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey.detection.scene import QUAD_PX
from birdsurvey.imagery import Image, ImageFile
from birdsurvey.survey.candidates import candidate_key
from birdsurvey.survey.plan import Need, plan_blocks, quads_of, scene_windows, whole_quads


def image(name, width, height, stored="tiles", version="1", **facts):
    block = (256, 256) if stored == "tiles" else (width, 1)
    encoding = None if stored == "whole" else SimpleNamespace(block=block, sequential=width % 2)
    return Image(ImageFile(name, f"/{name}", 1, version), width, height, encoding, **facts)


def plan(*images, bird_px=None):
    needs = [Need(at, candidate_key(at, at.name, bird_px, "model"), quads_of(at)) for at in images]
    return plan_blocks(needs, sum(at.width * at.height for at in images))


SIDE = st.integers(1, 30_000) | st.sampled_from([1, 512, 513, 2048, 2049])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(SIDE, SIDE, st.sampled_from(["tiles", "rows", "whole"])), max_size=5),
    st.integers(1, 8192),
)
def test_scenes_hold_every_quad_of_every_image_once(shapes, tile_size):
    images = [image(str(n), *shape) for n, shape in enumerate(shapes)]
    held = {
        i.name: np.zeros((-(-i.height // QUAD_PX), -(-i.width // QUAD_PX)), int) for i in images
    }
    pixels = 0

    for piece in (piece for block in plan(*images) for piece in block.pieces):
        for w in scene_windows(piece, whole_quads(tile_size)):
            assert w.x % QUAD_PX == w.y % QUAD_PX == 0
            rows = slice(w.y // QUAD_PX, -(-(w.y + w.height) // QUAD_PX))
            held[piece.image.name][rows, w.x // QUAD_PX : -(-(w.x + w.width) // QUAD_PX)] += 1
            pixels += w.width * w.height

    assert all((quads == 1).all() for quads in held.values())
    assert pixels == sum(width * height for width, height, _ in shapes)


def test_small_photos_share_blocks_and_a_mosaic_spreads_over_many():
    photos = [image(f"{n}.jpg", 1024, 1024, "whole") for n in range(10)]

    assert [len(block.pieces) for block in plan(*photos)] == [4, 4, 2]
    assert len(plan(image("mosaic", 4096, 6000))) == 6


def test_ground_that_is_not_wanted_gets_no_block():
    (block,) = plan(image("mosaic", 8000, 8000, owned=shapely.box(2100, 100, 2200, 200)))

    assert (block.pieces[0].window.x, block.pieces[0].window.y) == (2048, 0)


@given(st.integers(0, 2**32), st.sampled_from(["tiles", "rows", "whole"]))
def test_scenes_hold_the_quads_that_are_needed_and_no_others(seed, stored):
    quads = np.random.default_rng(seed).random((7, 10)) < 0.6
    held = np.zeros((7 * 4, 10 * 4), int)
    for block in plan_blocks([Need(image("a", 5120, 3584, stored), "key", quads)], 1):
        for w in scene_windows(block.pieces[0], 1024):
            held[w.y // 128 : (w.y + w.height) // 128, w.x // 128 : (w.x + w.width) // 128] += 1
    assert (held == quads.repeat(4, 0).repeat(4, 1)).all()


def test_a_key_follows_the_file_the_ground_and_the_bird_size():
    plans = [
        plan(image("a", 500, 500)),
        plan(image("a", 500, 500, version="2")),
        plan(image("a", 500, 500, oblique=True)),
        plan(image("a", 900, 500)),
        plan(image("a", 900, 500, owned=shapely.box(0, 0, 9, 9))),
        plan(image("a", 500, 500), bird_px=20),
    ]

    assert len({blocks[0].key for blocks in plans}) == len(plans)
    assert plan(image("a", 500, 500))[0].key == plans[0][0].key
