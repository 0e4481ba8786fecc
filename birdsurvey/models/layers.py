"""Building blocks that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

GREY, GREY_SPREAD = 116, 58
"""The networks see (pixel − GREY) / GREY_SPREAD. Grey, like their own padding, is no data."""


class ConvNorm(nn.Module):
    """A convolution, batch normalisation and, unless it is turned off, a ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: int = 1,
        dilation: int = 1,
        relu: bool = True,
    ) -> None:
        super().__init__()
        padding = dilation * (kernel - 1) // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """`plus` is added before the ReLU. Do not use it again: int8 writes over it."""
        y = self.normalised(x)
        if plus is not None:
            y.add_(plus)
        return y.relu_() if self.relu else y

    def normalised(self, x: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if self.training or not isinstance(norm, nn.BatchNorm2d):
            y: Tensor = norm(conv(x))
            return y
        # With fixed statistics, scaling the kernel is cheaper than scaling every pixel.
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        kernel, bias = conv.weight * gain.view(-1, 1, 1, 1), norm.bias - norm.running_mean * gain
        return functional.conv2d(x, kernel, bias, conv.stride, conv.padding, conv.dilation)

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for counting."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class JoinedConvNorm(ConvNorm):
    """A 1×1 ConvNorm over two inputs side by side, neither of them negative."""

    def __init__(self, first_inputs: int, second_inputs: int, outputs: int) -> None:
        super().__init__(first_inputs + second_inputs, outputs, 1)
        self.first_inputs = first_inputs

    def forward(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        assert beside is not None
        return super().forward(torch.cat([x, beside.to(x.dtype)], 1))


class Head(nn.Conv2d):
    """A last 1×1 convolution, whose outputs begin training near `start`."""

    def __init__(self, inputs: int, outputs: int, start: float) -> None:
        super().__init__(inputs, outputs, 1)
        assert self.bias is not None
        nn.init.normal_(self.weight, std=0.01)
        nn.init.constant_(self.bias, start)


class MaxPool(nn.Module):
    """Halves the height and the width. Torch's plain pooling refuses large maps of bytes."""

    def __init__(self, kernel: int = 2) -> None:
        super().__init__()
        self.kernel, self.padding = [kernel] * 2, [(kernel - 1) // 2] * 2

    def forward(self, x: Tensor) -> Tensor:
        pool = torch.ops.quantized.max_pool2d if x.dtype == torch.uint8 else torch.max_pool2d
        y: Tensor = pool(x, self.kernel, [2, 2], self.padding, [1, 1], False)
        return y


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    """`x` at the height and width of `like`."""
    return functional.interpolate(x, like.shape[-2:], mode="nearest")


def layers(networks: nn.Module) -> list[tuple[str, ConvNorm | Head]]:
    """Every layer that has a kernel, by name."""
    return [(n, m) for n, m in networks.named_modules() if isinstance(m, ConvNorm | Head)]
