"""What a CPU or a GPU can really do. Each is tried, since torch's own word is often wrong."""

import functools
import re
import shutil
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from birdsurvey.models.int8 import ByteConv
from birdsurvey.models.layers import GREY, ConvNorm, Head, MaxPool

_OUT_OF_MEMORY = re.compile(
    "out of memory|allocate memory|not enough memory|ALLOC_FAILED|ALLOCATION_FAILED|bad_alloc"
    # cuDNN says these when no algorithm's workspace fits.
    "|unable to find an engine|unable to find a valid cuDNN algorithm",
    re.IGNORECASE,
)


def gpu_trouble() -> str | None:
    """Why the networks cannot run on a GPU here, or None if they can."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                # A card that is too old for this build of torch is "available" too.
                ones = torch.ones(1, 1, 4, 4, device="cuda")
                torch.conv2d(ones, ones).relu().item()
                return None
        except (RuntimeError, AssertionError) as error:
            return (
                f"PyTorch cannot run on this GPU ({_first_line(error)}). "
                "Install a build of PyTorch that supports the card"
            )
    if warned:
        return f"PyTorch cannot use the GPU ({_first_line(warned[0].message)}). Update its driver"
    if torch.version.cuda is None:
        return "This build of PyTorch has no CUDA. Install one that has, from pytorch.org"
    return "PyTorch finds no GPU. Install NVIDIA's driver"


def has_nvidia_driver() -> bool:
    """Whether a user would expect this machine to work on a GPU."""
    return shutil.which("nvidia-smi") is not None


@functools.cache
def int8_works() -> bool:
    """Whether the private operators of torch that int8 needs are there, and give right sums."""
    # The span keeps every byte under 128, or the sums of pairs would overflow on AVX2.
    layer, head, span = ConvNorm(3, 8, 1).eval(), Head(8, 1, 0), (0.0, 20.0)
    with torch.no_grad():
        torch.nn.init.ones_(layer.conv.weight)
        torch.nn.init.ones_(head.weight)
        layer.fold()
        pixels = torch.full((1, 3, 8, 8), GREY + 58, dtype=torch.uint8)
        pixels = pixels.to(memory_format=torch.channels_last)
        try:
            threes = ByteConv(layer, [span] * 2)(pixels)
            sixes = ByteConv(layer, [span] * 3)(pixels, threes)
            sums = ByteConv(head, [span] * 2)(MaxPool()(sixes))
        except (AttributeError, RuntimeError, TypeError):
            return False
    return bool(((sums - 8 * 6).abs() < 1).all())


def cpu_has_bfloat16() -> bool:
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())


def trains_in_bfloat16(device: torch.device) -> bool:
    """GPUs before the A100 only emulate it, far more slowly than they run float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return cpu_has_bfloat16()


def out_of_memory(error: Exception) -> bool:
    """Whether a smaller batch may cure an error. Most such errors are plain RuntimeErrors."""
    known = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return known or bool(_OUT_OF_MEMORY.search(str(error)))


def make_repeatable(device: torch.device) -> None:
    """Stops cuDNN from choosing kernels by the clock, or any that add up in a changing order."""
    if device.type == "cuda":
        torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = False, True


def sums_by(columns: Sequence[Tensor], owners: Tensor, count: int) -> Tensor:
    """Owners × columns: the sum of each owner's values, the same to the last bit in every run."""
    # Each of these adds in a fixed order on only one kind of device.
    if owners.is_cuda:
        rows = torch.stack(list(columns), 1)
        return rows.new_zeros(count, len(columns)).index_put_((owners,), rows, accumulate=True)
    return torch.stack([each.new_zeros(count).scatter_add_(0, owners, each) for each in columns], 1)


def _first_line(error: object) -> str:
    return str(error).strip().splitlines()[0].split(". ")[0].rstrip(".")
