"""How weights follow their gradients: by AdamW, and hidden kernels by Muon if a recipe says so."""

import torch
from torch import Tensor

from birdsurvey.models.layers import ConvNorm
from birdsurvey.models.networks import Networks
from birdsurvey.training.recipe import Recipe


class Optimiser:
    """For networks that are channels-last."""

    def __init__(self, networks: Networks, recipe: Recipe) -> None:
        backbone = set(networks.dam.trunk.backbone.parameters())
        hidden = [m.conv.weight for m in networks.modules() if isinstance(m, ConvNorm)]
        # Muon takes matrices, so it gets views of the kernels.
        self._matrices = {p: _rows(p.detach()) for p in hidden if recipe.muon}

        def groups(weights: dict[Tensor, Tensor]) -> list[dict[str, object]]:
            return [
                {
                    "params": [
                        stepped
                        for p, stepped in weights.items()
                        if (p in backbone, p.ndim > 1) == (slow, kernel)
                    ],
                    "share": recipe.backbone_rate if slow else 1,
                    "weight_decay": recipe.weight_decay * kernel,
                }
                for slow in (True, False)
                for kernel in (True, False)
            ]

        rest: dict[Tensor, Tensor] = {
            p: p for p in networks.parameters() if p not in self._matrices
        }
        self._parts: dict[str, torch.optim.Optimizer] = {
            "": torch.optim.AdamW(groups(rest), betas=(0.9, 0.99), fused=True)
        }
        if recipe.muon:
            self._parts["muon"] = torch.optim.Muon(
                groups(self._matrices), momentum=0.92, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for kernel, matrix in self._matrices.items():
            matrix.grad = None if kernel.grad is None else _rows(kernel.grad)
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = rate * group["share"]
            part.step()

    def state(self) -> dict[str, Tensor]:
        """The moments, each under `weight/name`."""
        return {
            f"{prefix}{index}/{name}": value
            for prefix, part in self._parts.items()
            for index, moments in part.state_dict()["state"].items()
            for name, value in moments.items()
        }

    def restore(self, state: dict[str, dict[str, Tensor]]) -> None:
        """Go on from the moments of each weight."""
        for prefix, part in self._parts.items():
            # The fused optimiser takes moments to be laid out as their channels-last weights are.
            moments = {
                int(index): {name: _channels_last(value) for name, value in each.items()}
                for weight, each in state.items()
                if (index := weight.removeprefix(prefix)).isdigit() and weight.startswith(prefix)
            }
            part.load_state_dict(part.state_dict() | {"state": moments})


def _rows(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
