"""Training as a Ray job: `ray job submit -- python jobs/train.py DATA... --out MODEL`."""

import sys

from birdsurvey.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
