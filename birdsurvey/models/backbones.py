"""The ImageNet classifiers inside the trunks.

They are spelt out here because importing torchvision or timm takes longer than counting a photo.
"""

import re

from torch import Tensor, nn

from birdsurvey.models.layers import ConvNorm, MaxPool


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, stride=stride, dilation=dilation)
        self.second = ConvNorm(outputs, outputs, dilation=dilation)
        self.skip = (
            nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, 1, stride, relu=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.second(self.first(x), self.skip(x))
        return y


class ResNet18(nn.Module):
    """The first stages of ResNet-18. A fourth is dilated, so that the stride stays 16."""

    HUB_NAME = "timm/resnet18.tv_in1k"
    STAGES = ((64, 64, 1, 1), (64, 128, 2, 1), (128, 256, 2, 1), (256, 512, 1, 2))

    def __init__(self, stages: int) -> None:
        super().__init__()
        self.stem = ConvNorm(3, 64, 7, 2)
        self.pool = MaxPool(3)
        self.stages = nn.ModuleList(
            nn.Sequential(Residual(a, b, stride, dilation), Residual(b, b, 1, dilation))
            for a, b, stride, dilation in self.STAGES[:stages]
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        """The outputs of the stem, at stride 2, and of each stage."""
        outputs = [self.stem(x)]
        x = self.pool(outputs[0])
        for stage in self.stages:
            x = stage(x)
            outputs.append(x)
        return outputs

    @staticmethod
    def hub_key(key: str) -> str:
        """What the published weights call one of our tensors."""
        for ours, theirs in (
            ("stem.conv", "conv1"),
            ("stem.norm", "bn1"),
            ("first.conv", "conv1"),
            ("first.norm", "bn1"),
            ("second.conv", "conv2"),
            ("second.norm", "bn2"),
            ("skip.conv", "downsample.0"),
            ("skip.norm", "downsample.1"),
        ):
            key = key.replace(ours, theirs)
        return re.sub(r"stages\.(\d)", lambda stage: f"layer{int(stage[1]) + 1}", key)


class Vgg16(nn.Sequential):
    """The first ten convolutions of VGG-16, to stride 8."""

    HUB_NAME = "timm/vgg16.tv_in1k"

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        inputs = 3
        for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3)):
            for _ in range(depth):
                layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
                inputs = width
            layers.append(nn.MaxPool2d(2))
        super().__init__(*layers[:-1])

    @staticmethod
    def hub_key(key: str) -> str:
        """What the published weights call one of our tensors."""
        return f"features.{key}"
