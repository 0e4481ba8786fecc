"""All the networks of one model, and the form in which they take pixels."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models import devices, int8
from birdsurvey.models.card import Architecture, Card
from birdsurvey.models.ccnn import Ccnn
from birdsurvey.models.dam import Dam
from birdsurvey.models.file import ModelFile
from birdsurvey.models.layers import GREY, GREY_SPREAD, ConvNorm
from birdsurvey.models.scout import Scout


class Networks(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.scout = Scout(architecture)
        self.dam = Dam(architecture)
        self.ccnns = nn.ModuleList(
            Ccnn(patch_px, architecture.ccnn_channels) for patch_px in architecture.patches_px
        )

    @classmethod
    def load(cls, model: ModelFile) -> Self:
        """The networks of a model file, in float32."""
        networks = cls(model.card.architecture)
        networks.load_state_dict({k: torch.from_numpy(v) for k, v in model.weights().items()})
        return networks

    def pack(self, card: Card) -> ModelFile:
        """A model file. Kernels are stored in float16, which halves it."""
        weights = {
            name: (tensor.half() if tensor.ndim == 4 else tensor).cpu().contiguous().numpy()
            for name, tensor in self.state_dict().items()
        }
        return ModelFile.pack(card, weights)

    def ccnn(self, level: int) -> Ccnn:
        """The CCNN for a fuzzy level. A model with one CCNN uses it for all three."""
        ccnn = self.ccnns[min(level, len(self.ccnns) - 1)]
        assert isinstance(ccnn, Ccnn)
        return ccnn

    def frozen(self, card: Card, device: torch.device, dtype: torch.dtype) -> Self:
        """These networks, made ready to count and no longer able to learn."""
        for module in self.eval().modules():
            if isinstance(module, ConvNorm):
                module.fold()
        self.requires_grad_(False)
        if dtype != torch.uint8:
            return self.channels_last().to(device, dtype)
        int8.convert(self, card.ranges)
        return self

    def channels_last(self) -> Self:
        """These networks, in the memory layout that convolutions are fastest in."""
        return self.to(memory_format=torch.channels_last)


def counting_type(card: Card, device: torch.device) -> torch.dtype:
    """The fastest type that a model can count in on a device."""
    if card.ranges and int8.runs_on(device) and devices.int8_works():
        return torch.uint8
    return half_precision(device) or torch.float32


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the hardware really has. An emulated one is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if devices.cpu_has_bfloat16() else None


def normalised(pixels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Values of 0 to 255, as the networks take them."""
    if dtype == torch.uint8:
        return pixels
    return pixels.to(dtype, copy=True).sub_(GREY).div_(GREY_SPREAD)


def rescaled(x: Tensor, scale: float) -> Tensor:
    """A batch of pictures at another scale."""
    if scale == 1:
        return x
    size = [round(side * scale) for side in x.shape[-2:]]
    exact = x if x.dtype == torch.uint8 else x.float()
    smooth = functional.interpolate(exact, size, mode="bilinear", antialias=scale < 1)
    return smooth.to(x.dtype, memory_format=torch.channels_last)
