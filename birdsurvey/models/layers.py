"""Building blocks that the networks share."""

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval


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

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.norm(self.conv(x))
        return y.relu_() if self.relu else y

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for counting."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


def head(inputs: int, outputs: int, start: float) -> nn.Conv2d:
    """A last 1×1 convolution, whose outputs begin training near `start`."""
    conv = nn.Conv2d(inputs, outputs, 1)
    assert conv.bias is not None
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.bias, start)
    return conv


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    """`x` at the height and width of `like`."""
    return functional.interpolate(x, like.shape[-2:], mode="nearest")
