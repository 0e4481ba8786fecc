"""The options of a correction."""

from birdsurvey.settings import File, Parsed, option


class Options(Parsed):
    within: File = option(None, "The ground that the file covers.", "POLYGONS")
    complete: bool = option(False, "You marked every bird there, so it is counted in full.")
    whole: bool = option(False, "The file covers all of its images, however many birds it lacks.")
    keep: bool = option(False, "Remove no bird. For a file of missed birds alone.")
    group: str | None = option(None, "The visit, for points on ground that several show.", "NAME")
    observer: str | None = option(None, "Who corrects. Default: your login name.", "NAME")
