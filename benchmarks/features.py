"""Every feature through every interface, as a Markdown table: python -m benchmarks.features --help

Each cell gives seconds on the clock and, in brackets, of CPU, for one use on a fresh copy of a
counted survey. The command is a whole process, imports included. Python is this process, warm as a
notebook is. The workbench is a running server, asked as its page asks, and timed until the answer
is there; benchmarks/workbench.py times what a browser adds. An empty cell is a feature that the
interface lacks. The CPU of Ray's own processes is not seen.
"""

import compileall
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import PIL.Image
import psutil
import typer

import birdsurvey
from benchmarks import feature_sites
from benchmarks.feature_sites import Site
from birdsurvey.results.birds import BIRDS, read_birds
from birdsurvey.results.exports.write import FORMATS

BIRDSURVEY = [sys.executable, "-m", "birdsurvey"]
DAY, PLOTS = "2024-06-15", 20
_EXPORT_OPTIONS = {".zip": {"species": "Aves"}}
_EXPORT_OPTIONS |= {suffix: {"longest_px": "4000"} for suffix in (".jpg", ".png")}


def cpu_seconds() -> float:
    """Of this process and all under it, ended or not."""
    spent, own = 0.0, psutil.Process()
    for each in [own, *own.children(recursive=True)]:
        with suppress(psutil.Error):
            spent += sum(each.cpu_times()[:4])
    return spent


class Interface(ExitStack):
    """Each feature is a method, which does in `timed` what the user waits for."""

    def __init__(self, site: Site, scratch: Path) -> None:
        super().__init__()
        self.site, self.scratch, self.options, self.cell = site, scratch, site.options, ""
        self.result = site.result

    def afresh(self) -> None:
        self.result = Path(tempfile.mkdtemp(dir=self.scratch), "result")
        shutil.copytree(self.site.result, self.result, copy_function=os.link)

    @contextmanager
    def timed(self, times: int = 1) -> Iterator[None]:
        cpu, clock = cpu_seconds(), time.perf_counter()
        yield
        spent = time.perf_counter() - clock, cpu_seconds() - cpu
        self.cell = "{} ({})".format(*(f"{s / times:.{1 + (s < times)}f}" for s in spent))

    def count(self, **options: str) -> None:
        raise NotImplementedError

    def recount(self, **options: str) -> None:
        with self.timed():
            self.count(**self.options | options)

    def threshold(self) -> None:
        self.recount(threshold="0.6")

    def polygons(self) -> None:
        self.recount(areas=str(self.site.file("others")))

    def add_image(self) -> None:
        added = shutil.copy(self.site.file("another"), self.site.images)
        try:
            self.recount()
        finally:
            Path(added).unlink()

    def sample(self) -> None:
        self.recount(sample_of="500ha")

    def named(self) -> list[dict[str, Any]]:
        with self.site.file("named").open() as file:
            rows = [row for row in csv.DictReader(file) if row["label"]]
        return [
            {"image": row["image"], "answer": row["label"]}
            | {name: float(row[name]) for name in ("x", "y", "size_px")}
            for row in rows
        ]


class Command(Interface):
    def run(self, *arguments: object, **options: str) -> None:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        done = subprocess.run([*BIRDSURVEY, *map(str, arguments), *flags], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())

    def count(self, **options: str) -> None:
        self.run("count", self.site.images, "--out", self.result, **options)

    def correct(self) -> None:
        with self.timed():
            self.run("correct", self.result, self.site.file("edited"))

    def name(self) -> None:
        with self.timed():
            self.run("correct", self.result, self.site.file("named"))

    def export(self, suffix: str) -> None:
        to = self.result.with_suffix(suffix)
        with self.timed():
            self.run("export", self.result, "--to", to, **_EXPORT_OPTIONS.get(suffix, {}))

    def trend(self) -> None:
        inputs, out = (self.result, self.site.file("past")), self.result.with_name("trend")
        with self.timed():
            self.run("trend", *inputs, "--out", out, date=f"{self.result}={DAY}")


class Python(Interface):
    def count(self, **options: str) -> None:
        birdsurvey.count(self.site.images, self.result, **options)

    def correct(self) -> None:
        with self.timed():
            birdsurvey.correct(self.result, self.site.file("edited"))

    def teach(self) -> None:
        with self.timed():
            asked = birdsurvey.questions(self.result, 12)
            birdsurvey.answer(self.result, asked.assign(answer=["bird", "no"] * 6))

    def name(self) -> None:
        rows = self.named()
        with self.timed():
            birdsurvey.answer(self.result, rows)

    def export(self, suffix: str) -> None:
        with self.timed():
            survey = birdsurvey.open_survey(self.result)
            survey.export(self.result.with_suffix(suffix), **_EXPORT_OPTIONS.get(suffix, {}))

    def trend(self) -> None:
        inputs, out = (self.result, self.site.file("past")), self.result.with_name("trend")
        with self.timed():
            birdsurvey.trend(inputs, out, dates={self.result: DAY})

    def find_birds(self) -> None:
        picture = self._picture()
        birdsurvey.find_birds(picture)
        with self.timed():
            birdsurvey.find_birds(picture)

    def plot(self) -> None:
        birds = birdsurvey.find_birds(picture := self._picture())
        with self.timed():
            birdsurvey.plot(picture, birds)

    def _picture(self) -> PIL.Image.Image:
        return PIL.Image.open(self.site.file("another")).resize((1024, 1024))


class Workbench(Interface):
    address = ""

    def call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else json.dumps(body, default=str).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(self.address + route, data) as reply:
                is_json = reply.headers.get_content_type() == "application/json"
                return json.load(reply) if is_json else reply.read()
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{route}: {error.read().decode()}") from None

    def afresh(self) -> None:
        super().afresh()
        if self.address:
            key = self.call("open", {"path": self.result})["key"]
            self.address = f"{self.address.rsplit('/', 2)[0]}/{key}/"
            self._look()
        else:
            self._start()

    def open(self) -> None:
        self.close()
        super().afresh()
        with self.timed():
            self._start()

    def count(self, **options: str) -> None:
        given = {"path": self.site.images, "out": self.result, "options": options}
        counting = self.call("count", given)["counting"]
        while counting["state"] == "running":
            time.sleep(0.05)
            counting = self.call("state")["counting"]
        if counting["error"]:
            raise RuntimeError(counting["error"])

    def threshold(self) -> None:
        with self.timed():
            self.call("threshold", {"threshold": 0.6})

    def polygons(self) -> None:
        given = {"polygons": "areas", "kind": "load", "path": self.site.file("others")}
        with self.timed():
            self.call("outline", given)
            self.call("settle", {})

    def edit(self) -> None:
        at = self._beside_a_bird()
        with self.timed():
            self._add_dot(at)
        self.call("settle", {})

    def report(self) -> None:
        self._add_dot(self._beside_a_bird())
        with self.timed():
            self.call("report.html")

    def teach(self) -> None:
        with self.timed():
            asked = zip(self.call("questions")["questions"], ["bird", "no"] * 6, strict=True)
            self.call("answers", {"answers": [row | {"answer": said} for row, said in asked]})

    def name(self) -> None:
        rows = self.named()
        with self.timed():
            self.call("answers", {"answers": rows})

    def draw_plots(self) -> None:
        with self.timed():
            self._see(self.call("check/queue"))

    def answer_plots(self) -> None:
        card = self._see(self.call("check/queue"))
        with self.timed(PLOTS):
            for _ in range(PLOTS):
                said = {name: card[name] for name in ("plot", "part", "marks")}
                card = self._see(self.call("check/answer", said))
                self.call("check/progress")
        self.call("settle", {})

    def export(self, suffix: str) -> None:
        with self.timed():
            self.call("export", {"suffix": suffix, "options": _EXPORT_OPTIONS.get(suffix, {})})

    def trend(self) -> None:
        given = {"inputs": [self.result, self.site.file("past")], "dates": {str(self.result): DAY}}
        with self.timed():
            self.call(self.call("trend", given | {"out": self.result.with_name("trend")})["page"])

    def _start(self) -> None:
        own = dict.fromkeys(["XDG_CACHE_HOME", "XDG_STATE_HOME"], str(self.scratch))
        server = subprocess.Popen(
            [*BIRDSURVEY, "open", self.result, "--no-browser"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | own,
        )
        self.callback(self.enter_context(server).kill)
        self.address = server.stdout.readline().decode().partition("#")[0]
        self._look()

    def _look(self) -> None:
        self.view = view = max(self.call("views")["views"], key=lambda each: each["count"])
        self.call(f"totals?view={view['key']}")
        window = "view={key}&left=0&top=0&width={width}&height={height}".format_map(view)
        self.call(f"dots?{window}&scale={1000 / view['width']}")

    def _beside_a_bird(self) -> list[float]:
        birds = max(read_birds(str(self.result / BIRDS)).values(), key=len)
        return (birds[len(birds) // 2] + 5).tolist()

    def _add_dot(self, at: list[float]) -> None:
        if not self.call("mark", {"kind": "add", "view": self.view["key"], "at": at})["done"]:
            raise RuntimeError("No dot was added.")

    def _see(self, queue: dict[str, Any]) -> dict[str, Any]:
        card = queue["ahead"][0]
        self.call("check/pictures/{plot}.jpg?part={part}".format_map(card))
        return card


FEATURES = {
    "Open the workbench": ["open"],
    "Count again, with nothing new": ["recount"],
    "A new threshold": ["threshold"],
    "New polygons": ["polygons"],
    "Add an image": ["add_image"],
    "`--sample-of`": ["sample"],
    "`correct`, with an edited export": ["correct"],
    "Add a dot": ["edit"],
    "The report, after that": ["report"],
    "Twelve questions and answers": ["teach"],
    "Name the birds from twenty": ["name"],
    "Draw plots to check": ["draw_plots"],
    "Answer a plot": ["answer_plots"],
    **{f"Export {suffix}": ["export", suffix] for suffix in FORMATS},
    "`trend`": ["trend"],
    "`find_birds` on 1 MP": ["find_birds"],
    "`plot` on 1 MP": ["plot"],
}
INTERFACES = [Command, Python, Workbench]


def table(site: Site, features: dict[str, list[str]], kinds: list[type[Interface]]) -> None:
    record = birdsurvey.open_survey(site.result).record
    size = f"{record.images.counted:,} × {record.pixels / record.images.counted / 1e6:,.3g} MP"
    print(f"\n| {size}, {record.total:,} birds | {' | '.join(at.__name__ for at in kinds)} |")
    print("| --- " * (len(kinds) + 1) + "|")
    with tempfile.TemporaryDirectory(dir=site.folder) as scratch, ExitStack() as stack:
        interfaces = [stack.enter_context(kind(site, Path(scratch))) for kind in kinds]
        for title, (method, *arguments) in features.items():
            for interface in interfaces:
                interface.cell = ""
                if use := getattr(interface, method, None):
                    interface.afresh()
                    use(*arguments)
            print(f"| {title} | {' | '.join(at.cell for at in interfaces)} |", flush=True)


def main(
    mosaic: Annotated[Path, typer.Argument(help="A real one of some tens of megapixels.")],
    surveys: Annotated[str, typer.Option(help="Any of small, large and photos.")] = "small,large",
    only: Annotated[str, typer.Option(help="Parts of the names of some features.")] = "",
    through: Annotated[str, typer.Option(help="Any of Command, Python and Workbench.")] = "",
    keep: Annotated[Path | None, typer.Option(help="Where to keep the counted surveys.")] = None,
) -> None:
    """Lists are separated by commas."""
    compileall.compile_dir(Path(birdsurvey.__file__).parent, quiet=1)  # as installing does
    makers: dict[str, Callable[[Site], None]] = {
        "small": lambda site: feature_sites.small(site, mosaic),
        "large": feature_sites.large,
        "photos": feature_sites.photos,
    }
    features = {k: v for k, v in FEATURES.items() if any(part in k for part in only.split(","))}
    kinds = [kind for kind in INTERFACES if not through or kind.__name__ in through]
    with tempfile.TemporaryDirectory() as scratch:
        for name in surveys.split(","):
            if not (site := Site(Path(keep or scratch, name).absolute())).folder.exists():
                site.images.mkdir(parents=True)
                makers[name](site)
            own = {k: v for k, v in features.items() if name == "small" or "1 MP" not in k}
            table(site, own, kinds)


if __name__ == "__main__":
    typer.run(main)
