"""Times YOLO11n's bare network under OpenVINO, and prints megapixels of a mosaic a second.

Run by speed.py, in a Python that has ultralytics and openvino. The tiles are SAHI's: 640 px, with a
fifth of overlap. The weights are untrained, and nothing is decoded, resized or merged, so a real
detector is slower than this.
"""

import os
import sys
import tempfile
import time

TILE_PX, OVERLAP, SECONDS = 640, 0.2, 8


def main(settings: str) -> None:
    # Both packages report their use unless they are kept from it.
    os.environ.update(YOLO_OFFLINE="true", YOLO_CONFIG_DIR=settings, YOLO_VERBOSE="false")
    sys.modules["openvino_telemetry"] = None
    import openvino
    import torch
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel("yolo11n.yaml", nc=1, verbose=False).eval().fuse(verbose=False)
    network.model[-1].export, network.model[-1].format = True, "openvino"
    tile = torch.rand(1, 3, TILE_PX, TILE_PX)
    network(tile)
    model = openvino.convert_model(torch.export.export(network, (tile,)))
    hints = {"PERFORMANCE_HINT": "THROUGHPUT"}
    if "ONEDNN_MAX_CPU_ISA" in os.environ:  # It would still choose bfloat16, and then fail.
        hints["INFERENCE_PRECISION_HINT"] = "f32"
    compiled = openvino.compile_model(model, "CPU", hints)
    print("YOLO runs in", compiled.get_property("INFERENCE_PRECISION_HINT"), file=sys.stderr)
    queue = openvino.AsyncInferQueue(compiled)
    for seconds in (1, SECONDS):  # The first run warms it up.
        start, tiles = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            queue.start_async(tile.numpy(), share_inputs=True)
            tiles += 1
        queue.wait_all()
    print(tiles * (TILE_PX * (1 - OVERLAP)) ** 2 / 1e6 / (time.perf_counter() - start))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
