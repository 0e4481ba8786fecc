"""Times DeepForest 2.1.0's `predict_tile`, warm and at its best, and prints megapixels a second.

Run by speed.py, in a Python that has DeepForest. The weights are untrained: they find no boxes,
which is its fastest case.
"""

import logging
import sys
import tempfile
import time
import warnings
from functools import partial
from unittest import mock

import rasterio
import torch
from deepforest.main import deepforest
from deepforest.models.retinanet import RetinaNetHub
from rasterio.windows import Window
from torchvision.models import detection

PATCH_PX, OVERLAP = 800, 0.05


def main(mosaic: str) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    gpu = torch.cuda.is_available()
    # A whole number of patches, so that none is run on padding.
    side = PATCH_PX + round(PATCH_PX * (1 - OVERLAP)) * (7 if gpu else 1)
    with rasterio.open(mosaic) as raster:
        crop = raster.read(window=Window(0, 0, side, side)).transpose(1, 2, 0)
    untrained = partial(detection.retinanet_resnet50_fpn, weights_backbone=None)
    with mock.patch.object(detection, "retinanet_resnet50_fpn", untrained):
        network = RetinaNetHub(num_classes=1, score_thresh=1.0, label_dict={"Bird": 0})
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    half = gpu or (wide and torch.cpu._is_avx512_bf16_supported())
    rates = []
    for batch in (8, 32) if gpu else (1, 4):
        with tempfile.TemporaryDirectory() as logs:
            peer = deepforest(model=network, config_args={"batch_size": batch, "log_root": logs})
            precision = "bf16-mixed" if half else "32-true"
            peer.create_trainer(precision=precision, enable_progress_bar=False)
            for _ in range(2):  # The first run warms it up.
                start = time.perf_counter()
                peer.predict_tile(image=crop, patch_size=PATCH_PX, patch_overlap=OVERLAP)
                rates.append(side**2 / 1e6 / (time.perf_counter() - start))
    print(max(rates))


if __name__ == "__main__":
    main(sys.argv[1])
