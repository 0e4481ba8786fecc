"""Makes the bundled model again, from the data that docs/model-card.md describes."""

import argparse
import logging
import os
import sys
from pathlib import Path

from birdsurvey.errors import BirdsurveyError
from birdsurvey.training.bundle import bundle

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="It holds train/, flight/ and cutouts/.")
    parser.add_argument("--work", type=Path, default="bundling", help="For stages and the model.")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("birdsurvey").setLevel(logging.INFO)
    recipe = Path(__file__).parent / "recipes" / "bundled.yaml"
    try:
        model = bundle(arguments.data, recipe, arguments.work, arguments.threads)
    except BirdsurveyError as error:
        sys.exit(str(error))
    (out := arguments.work / "bundled.safetensors").write_bytes(model.data)
    print(f"Copy {out} to birdsurvey/models/ to ship it.")
