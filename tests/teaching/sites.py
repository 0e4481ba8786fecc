"""A site of known birds and stumps, a stand-in that confuses them, and a person who does not."""

import numpy as np
import pandas
import rasterio

from birdsurvey import storage
from birdsurvey.settings import Settings
from birdsurvey.survey.job import Job
from tests.doubles import UTM, DotCounter, Dots

SIDE, SPACING = 640, 32
KINDS = {  # How many an image has, its look, its mass in hundredths, and its colour.
    "adult": (60, 0, 90, (230, 230, 225)),
    "chick": (20, 0, 90, (120, 80, 30)),
    "decoy": (10, 0, 90, (30, 160, 60)),
    "dark": (20, 1, 14, (25, 25, 30)),
    "stump": (40, 2, 90, (150, 150, 150)),
    "speck": (60, 3, 12, (95, 95, 95)),
}
NO_BIRDS = ("stump", "speck")


class Looks(Dots):
    def load(self, gpu, threads):
        return _LookCounter(self), "cpu"


class _LookCounter(DotCounter):
    """A thing's red middle pixel has its look in green, and its mass in blue."""

    def _one(self, scene):
        findings = super()._one(scene)
        peaks, extent = findings.peaks, scene.extent
        _, look, mass = scene.pixels[
            peaks["y"].astype(int) - extent.y, peaks["x"].astype(int) - extent.x
        ].T
        peaks["descriptor"] = 7 * (np.arange(16) // 4 == look[:, None])
        peaks["descriptor"] -= (
            peaks["x"] * peaks["y"] // (1 + np.arange(16)[:, None]) % 2
        ).T.astype("i1")
        peaks["mass"], peaks["score"], peaks["size_px"] = mass / 100, mass / 100, 14
        return findings


def site(folder, names=("a.tif", "b.tif"), seed=0, placed=True):
    """Write the images side by side, and return a table of `image`, `x`, `y` and `kind`."""
    rng, rows, across = np.random.default_rng(seed), [], SIDE // SPACING
    kinds = np.repeat(list(KINDS), [each[0] for each in KINDS.values()])
    for index, name in enumerate(names):
        pixels = rng.integers(80, 110, (SIDE, SIDE, 3), np.uint8)
        # It fills its range, and so is not stretched.
        between = (np.arange(SIDE) + 1) % SPACING < 2
        pixels[between], pixels[:, between] = 2, 252
        for kind, spot in zip(kinds, rng.permutation(across**2), strict=False):
            x, y = np.array(divmod(spot, across)) * SPACING + SPACING // 2
            _, look, mass, colour = KINDS[kind]
            pixels[y - 5 : y + 6, x - 5 : x + 6] = colour + rng.integers(-15, 15, 3)
            pixels[y, x] = 255, look, mass
            rows.append((name, x + 0.5, y + 0.5, kind))
        place = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(index * SIDE, 0)}
        profile = {"width": SIDE, "height": SIDE, "count": 3, "dtype": "uint8", "tiled": True}
        with (
            storage.writing(f"{folder}/{name}") as draft,
            rasterio.open(draft, "w", "GTiff", **profile, **(place if placed else {})) as file,
        ):
            file.write(pixels.transpose(2, 0, 1))
    return pandas.DataFrame(rows, columns=["image", "x", "y", "kind"])


def count(images, out, **options):
    job = Job([images], out, Settings.parse(**options))
    job.network = Looks(**vars(job.network))
    return job.run()


def kinds_of(rows, truth):
    return rows[["image", "x", "y"]].merge(truth, how="left")["kind"].set_axis(rows.index)


def tally(survey, truth):
    return kinds_of(survey.birds, truth).value_counts().to_dict()


def answered(survey, truth, rounds=2):
    for _ in range(rounds):
        asked = survey.questions(10)
        words = np.where(kinds_of(asked, truth).isin(NO_BIRDS), "no", "bird")
        survey = survey.answer(asked.assign(answer=words))
    return survey


def examples(truth, *kinds, each=5):
    chosen = truth[truth["kind"].isin(kinds)].groupby("kind").head(each)
    return chosen.assign(answer=chosen["kind"])
