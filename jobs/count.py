"""A count as a Ray job: `ray job submit -- python jobs/count.py INPUT... --out RESULT`."""

import sys

from birdsurvey.cli import main

if __name__ == "__main__":
    main(["count", *sys.argv[1:]])
