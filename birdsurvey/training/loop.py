"""The training loop: a plain function, which Ray Train calls on each worker."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import safetensors.torch
import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader

from birdsurvey.errors import BirdsurveyError
from birdsurvey.models.devices import trains_in_bfloat16
from birdsurvey.models.networks import Networks
from birdsurvey.training.crops import Batch, Crops
from birdsurvey.training.losses import Objective
from birdsurvey.training.optimiser import Optimiser
from birdsurvey.training.pictures import Picture
from birdsurvey.training.recipe import Recipe

REPORT_STEPS = 20
Exercise = Callable[[], dict[str, Tensor]]
"""Works out the losses of one step."""


@dataclass(frozen=True)
class Report:
    """The mean losses of the steps since the last report."""

    step: int
    losses: dict[str, float]


class Learner:
    """Networks, their optimiser, and how far they have come."""

    def __init__(self, networks: Networks, recipe: Recipe, device: torch.device) -> None:
        self.networks, self.recipe, self.device = (
            networks.channels_last().to(device),
            recipe,
            device,
        )
        self.step = 0
        for name, network in networks.named_children():
            network.requires_grad_(name in recipe.networks)
        if networks.dam.descriptor is not None:
            networks.dam.descriptor.requires_grad_(False)
        self.optimiser = Optimiser(networks, recipe)

    def learn(
        self,
        sets: Mapping[str, Sequence[Picture]],
        loaders: int = 0,
        portraits: Sequence[bytes] = (),
    ) -> Iterator[Report]:
        """Train to the recipe's last step. `loaders` processes make the crops, or this one does."""
        recipe, device = self.recipe, self.device
        rank = distributed.get_rank() if distributed.is_initialized() else 0
        self.networks.train(not recipe.freeze_norms)
        crops, recent = Crops(sets, recipe, rank, max(loaders, 1), portraits), []
        for exercise in self.exercises(crops, loaders):
            torch.manual_seed(hash((recipe.seed, rank, self.step)) % 2**63)
            # bfloat16 has float32's range, so the loss needs no scaling.
            with torch.autocast(device.type, torch.bfloat16, trains_in_bfloat16(device)):
                losses = exercise()
            values = torch.stack(list(losses.values()))
            self._descend(values.sum())
            recent.append(values.detach())
            if self.step % REPORT_STEPS == 0 or self.at_checkpoint:
                means = torch.stack(recent).mean(0).tolist()
                if not math.isfinite(sum(means)):
                    raise BirdsurveyError(
                        f"Training diverged by step {self.step}. Lower learning_rate in the recipe."
                    )
                yield Report(self.step, dict(zip(losses, means, strict=True)))
                recent = []

    def exercises(self, crops: Crops, loaders: int) -> Iterator[Exercise]:
        """One for each step that is left."""
        batches = DataLoader(
            crops,
            batch_size=None,
            sampler=range(self.step, self.recipe.steps),
            num_workers=loaders,
            worker_init_fn=_one_thread,
            pin_memory=self.device.type == "cuda",
        )
        objective: Callable[[Batch], dict[str, Tensor]] = Objective(self.networks, self.recipe)
        if distributed.is_initialized():
            objective = nn.parallel.DistributedDataParallel(objective)
        for batch in batches:
            parts = (part.to(self.device, non_blocking=True) for part in batch)
            yield partial(objective, Batch(*parts))

    @property
    def at_checkpoint(self) -> bool:
        return self.step % self.recipe.checkpoint_steps == 0 or self.step == self.recipe.steps

    def state(self) -> bytes:
        """A checkpoint, as safetensors."""
        tensors = {f"weights/{name}": value for name, value in self.networks.state_dict().items()}
        tensors |= self.optimiser.state()
        tensors["learner/step"] = torch.tensor(self.step)
        return safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()})

    def restore(self, state: bytes) -> None:
        """Go on from a checkpoint."""
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in safetensors.torch.load(state).items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = value
        self.step = int(parts.pop("learner")["step"])
        self.networks.load_state_dict(parts.pop("weights"))
        self.optimiser.restore(parts)

    def _descend(self, loss: Tensor) -> None:
        done = (self.step + 0.5) / self.recipe.steps
        rate = self.recipe.learning_rate * min(done / 0.05, 0.5 + 0.5 * math.cos(math.pi * done))
        self.networks.zero_grad()
        loss.backward()
        for network in self.networks.children():
            nn.utils.clip_grad_norm_(network.parameters(), 20)
        self.optimiser.step(rate)
        self.step += 1


def new_networks(recipe: Recipe) -> Networks:
    """Untrained networks, on an ImageNet backbone unless the recipe says otherwise."""
    torch.manual_seed(recipe.seed)
    networks = Networks(recipe.architecture)
    if recipe.pretrained:
        from huggingface_hub import hf_hub_download

        backbone = networks.dam.trunk.backbone
        try:
            file = hf_hub_download(backbone.HUB_NAME, "model.safetensors")
        except OSError as error:
            raise BirdsurveyError(
                f"{backbone.HUB_NAME}: these ImageNet weights could not be downloaded from "
                "huggingface.co. Use --from bundled, or set pretrained: false in the recipe."
            ) from error
        published = safetensors.torch.load_file(file)
        backbone.load_state_dict({k: published[backbone.hub_key(k)] for k in backbone.state_dict()})
    return networks


def _one_thread(_: int) -> None:
    cv2.setNumThreads(0)
