"""The encoders that DAM can sit on. Each also gives the shape of its decoders."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models.backbones import ResNet18, Vgg16
from birdsurvey.models.layers import ConvNorm, enlarged


class Trunk(nn.Module):
    """Turns pixels into `channels` features at `stride`."""

    backbone: ResNet18 | Vgg16
    stride: int
    channels: int
    decoder_channels: tuple[int, ...]
    dilation = 1
    pools_its_input = False
    """True where every output depends on the whole window, which must then have one size."""

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and those that best tell one kind of bird from another."""
        features: Tensor = self(x)
        return features, features

    @property
    def appearance_channels(self) -> int:
        return self.channels

    def decoder(self) -> nn.Sequential:
        """A new decoder, without its last layer."""
        widths = pairwise((self.channels, *self.decoder_channels))
        return nn.Sequential(*(ConvNorm(a, b, dilation=self.dilation) for a, b in widths))


class Light(Trunk):
    """ResNet-18 to stride 16, and a narrow top-down path to stride 4."""

    stride, channels, decoder_channels = 4, 48, (24,)

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet18(stages=3)
        self.lateral = nn.ModuleList(ConvNorm(width, 64, 1, relu=False) for width in (64, 128, 256))
        self.middle = ConvNorm(64, 64)
        # Pooling loses where a small bird stands; this brings it back from before the pooling.
        self.detail = ConvNorm(64, 64, 2, 2, relu=False)
        self.fine = ConvNorm(64, self.channels)

    @property
    def appearance_channels(self) -> int:
        return 128

    def forward(self, x: Tensor) -> Tensor:
        return self.encode(x)[0]

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        stem, fine, appearance, coarse = self.backbone(x)
        from_fine, from_middle, from_coarse = self.lateral
        middle = self.middle(from_middle(appearance, enlarged(from_coarse(coarse), appearance)))
        features: Tensor = self.fine(from_fine(fine, self.detail(stem, enlarged(middle, fine))))
        return features, appearance


class CsrNet(Trunk):
    """CSRNet (Li, Zhang and Chen 2018): ten layers of VGG-16, and dilated decoders."""

    stride, channels, decoder_channels, dilation = 8, 512, (512, 512, 512, 256, 128, 64), 2

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Vgg16()

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.backbone(x)
        return features


class Can(CsrNet):
    """CAN (Liu, Salzmann and Fua 2019): CSRNet with context pooled at four scales."""

    pools_its_input = True
    GRIDS = (1, 2, 3, 6)

    def __init__(self) -> None:
        super().__init__()
        self.scales = nn.ModuleList(nn.Conv2d(512, 512, 1, bias=False) for _ in self.GRIDS)
        self.contrast = nn.Conv2d(512, 512, 1)
        self.merge = ConvNorm(1024, 512, 1)

    def forward(self, x: Tensor) -> Tensor:
        local = super().forward(x)
        contexts = [
            functional.interpolate(
                scale(functional.adaptive_avg_pool2d(local, grid)),
                local.shape[-2:],
                mode="bilinear",
            )
            for grid, scale in zip(self.GRIDS, self.scales, strict=True)
        ]
        weights = torch.stack([self.contrast(each - local).sigmoid() for each in contexts])
        context = (weights * torch.stack(contexts)).sum(0) / weights.sum(0).clamp_min(1e-4)
        features: Tensor = self.merge(torch.cat([local, context], 1))
        return features


class PenNet(Trunk):
    """PenNet+: DeepLabv3+ (Chen et al. 2018) at output stride 16, here on ResNet-18."""

    stride, channels, decoder_channels = 4, 256 + 48, (256, 256)
    pools_its_input = True

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet18(stages=4)
        self.atrous = nn.ModuleList(
            [ConvNorm(512, 256, 1), *(ConvNorm(512, 256, dilation=rate) for rate in (6, 12, 18))]
        )
        self.pooled = nn.Conv2d(512, 256, 1)
        self.merge = ConvNorm(5 * 256, 256, 1)
        self.skip = ConvNorm(64, 48, 1)

    def forward(self, x: Tensor) -> Tensor:
        _, fine, *_, coarse = self.backbone(x)
        pooled = enlarged(self.pooled(coarse.mean((2, 3), keepdim=True)).relu(), coarse)
        context = self.merge(torch.cat([*(conv(coarse) for conv in self.atrous), pooled], 1))
        context = functional.interpolate(context, fine.shape[-2:], mode="bilinear")
        return torch.cat([context, self.skip(fine)], 1)


TRUNKS: dict[str, type[Trunk]] = {"light": Light, "csrnet": CsrNet, "can": Can, "pennet": PenNet}
