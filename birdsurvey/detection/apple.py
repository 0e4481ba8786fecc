"""Counting on Apple's GPU, once it has shown that it counts as the CPU does."""

import logging

import numpy as np
import torch

from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import QUAD_PX, Method, Scene
from birdsurvey.models.file import ModelFile

DEVICE = "mps"
TOLERANCE = 0.1
"""The share by which the two may differ. A CPU's own types differ by a few percent."""

log = logging.getLogger(__name__)


def on_apple_gpu(model: ModelFile, method: Method, tile_px: int) -> Counter | None:
    """A counter on Apple's GPU, or None where there is none or it fails its check."""
    if not torch.backends.mps.is_available():
        return None
    try:
        ours, theirs = (_sums(model, device) for device in ("cpu", DEVICE))
        if np.allclose(theirs, ours, rtol=TOLERANCE, atol=1):
            return Counter(model, method, DEVICE, tile_px)
        trouble = f"it found {theirs.round().tolist()} where the CPU found {ours.round().tolist()}"
    except (RuntimeError, TypeError) as error:  # Torch lacks some operators there.
        trouble = str(error).splitlines()[0]
    log.warning("Apple's GPU failed its check (%s), so the CPU counts.", trouble)
    return None


def _sums(model: ModelFile, device: str) -> np.ndarray:
    """What DAM, A-CCNN and the peaks add up to, on white ovals of three sizes in dark water."""
    y, x = np.mgrid[:QUAD_PX, :QUAD_PX]
    step = np.select([y < 128, y < 256], [32, 128], 256)
    oval = np.hypot((x % step / step - 0.5) / 0.3, (y % step / step - 0.5) / 0.15) < 1
    scene = Scene.whole(np.where(oval[..., None], 235, (50, 80, 100)).astype(np.uint8))
    every_pass = {"far_scout": 1e-6, "crowded": 0, "accnn_weight": 0.5}
    eager = model.changed(decisions=model.card.decisions.model_copy(update=every_pass))
    (found,) = Counter(eager, device=device).count([scene])
    columns = found.cells["count_dam"], found.cells["count_accnn"], found.peaks["mass"]
    return np.array([np.nansum(column) for column in columns])
