"""No GPU is needed: these stand in for one by raising what torch raises on it."""

import warnings

import pytest
import torch

from birdsurvey.cluster import connection
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Scene
from birdsurvey.errors import ClusterError
from birdsurvey.geometry import Window
from birdsurvey.models import devices, int8
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import colony
from birdsurvey.training.hardware import choose_workers

SCENE = Scene(colony(256, 256, 40)[0], Window(0, 0, 256, 256), 256, 256)
needs_int8 = pytest.mark.skipif(not int8.runs_on(torch.device("cpu")), reason="int8 needs AVX2")


def mass():
    return Counter(ModelFile.load()).count([SCENE])[0].peaks["mass"].sum()


@needs_int8
def test_this_torch_has_the_private_operators_of_int8():
    assert devices.int8_works()
    assert hasattr(torch.cpu, "_is_avx512_bf16_supported")


@needs_int8
@pytest.mark.parametrize(
    "name", ["onednn.qconv_prepack", "onednn.qconv2d_pointwise", "quantized.max_pool2d"]
)
def test_a_torch_without_one_of_them_counts_in_floats(monkeypatch, request, name):
    expected = mass()
    request.addfinalizer(devices.int8_works.cache_clear)
    devices.int8_works.cache_clear()
    space, operator = name.split(".")
    monkeypatch.setattr(getattr(torch.ops, space), operator, None)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert not devices.int8_works()
    assert mass() == pytest.approx(expected, rel=0.05)


def test_a_card_that_is_too_old_is_found_before_the_count(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution\nMore")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert "(CUDA error: no kernel image is available for execution)" in devices.gpu_trouble()


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    def warns():
        warnings.warn("The NVIDIA driver on your system is too old. Please update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", warns)
    assert "driver on your system is too old" in devices.gpu_trouble()


@pytest.mark.parametrize(("capability", "expected"), [((7, 5), False), ((8, 0), True)])
def test_only_gpus_that_have_bfloat16_train_in_it(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert devices.trains_in_bfloat16(torch.device("cuda")) is expected


@pytest.mark.parametrize(
    "message",
    [
        "GET was unable to find an engine to execute this computation",
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 1073741824 bytes.",
    ],
)
def test_every_kind_of_full_memory_shrinks_the_batch(monkeypatch, message):
    counter = Counter(ModelFile.load(), tile_px=2048)
    count, first = counter._count, counter.engine.batch_px

    def full(scenes):
        if counter.engine.batch_px == first:
            raise RuntimeError(message)
        return count(scenes)

    monkeypatch.setattr(counter, "_count", full)
    assert len(counter.count([SCENE])[0].peaks) > 20
    assert not devices.out_of_memory(RuntimeError("CUDA error: an illegal memory access"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that torch cannot use")
def test_training_takes_the_cpu_where_ray_has_a_gpu_that_torch_cannot_use():
    told = []
    with connection.connected("local", num_cpus=1, num_gpus=1):
        scaling, backend = choose_workers("auto", None, told.append)
        with pytest.raises(ClusterError, match=r"--device cuda: .*PyTorch"):
            choose_workers("cuda", None, told.append)
    assert (scaling.use_gpu, backend.backend) == (False, "gloo")
    assert "PyTorch" in told[0]
