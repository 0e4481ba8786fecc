import os
import subprocess
import sys

import pytest
import torch

from birdsurvey.models import int8
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks, counting_type, normalised
from birdsurvey.synthetic.drawing import colony

CPU, MODEL = torch.device("cpu"), ModelFile.load()
PIXELS = torch.from_numpy(colony(256, 256, 40)[0])[None].permute(0, 3, 1, 2)

pytestmark = pytest.mark.skipif(not int8.runs_on(CPU), reason="int8 needs an x86 CPU with AVX2")


def frozen(dtype, card=MODEL.card):
    return Networks.load(MODEL).frozen(card, CPU, dtype)


@pytest.mark.parametrize(
    "output",
    [
        lambda networks, x: networks.dam(x).density,
        lambda networks, x: networks.dam(x).log_size,
        lambda networks, x: networks.scout(x).sigmoid(),
        lambda networks, x: networks.ccnn(0)(x),
    ],
)
def test_bytes_give_nearly_the_maps_of_floats(output):
    exact = output(frozen(torch.float32), normalised(PIXELS))
    rounded = output(frozen(torch.uint8), PIXELS)
    assert 0 < (rounded - exact).abs().sum() < 0.07 * exact.abs().sum()


def test_bytes_keep_the_sum_of_a_map_within_a_twentieth():
    exact = frozen(torch.float32).dam(normalised(PIXELS)).density.sum().item()
    assert frozen(torch.uint8).dam(PIXELS).density.sum().item() == pytest.approx(exact, rel=0.05)


def test_measured_ranges_are_enough_to_count_in_bytes():
    floats = frozen(torch.float32)
    with int8.measuring(floats.dam, {}) as ranges:
        exact = floats.dam(normalised(PIXELS)).density
        floats.dam(normalised(255 - PIXELS))
    int8.convert(floats.dam, ranges)
    assert floats.dam(PIXELS).density.sum().item() == pytest.approx(exact.sum().item(), rel=0.1)


def test_a_model_with_no_ranges_counts_in_floats():
    assert counting_type(MODEL.card, CPU) == torch.uint8
    assert counting_type(MODEL.card.model_copy(update={"ranges": {}}), CPU).is_floating_point


def test_a_cpu_with_only_avx2_counts_in_int8():
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("int8 needs an x86 CPU")
    check = "from birdsurvey.models.devices import int8_works; assert int8_works()"
    only_avx2 = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", check], env=only_avx2, check=True)
