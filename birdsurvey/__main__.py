"""`python -m birdsurvey` is the `birdsurvey` command."""

from birdsurvey.cli import main

main()
