"""A command as a cluster runs it: `python -m birdsurvey.cli.entry PAYLOAD`."""

import sys

from birdsurvey.cli import main
from birdsurvey.service.entry import unpacked

if __name__ == "__main__":
    main(unpacked(sys.argv[1]))
