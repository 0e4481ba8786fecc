"""Drops through the whole service while its parts are killed: `python -m benchmarks.soak [DROPS]`.

It starts MinIO, a Ray head with two worker nodes, and two watchers. The tests' exact stand-in takes
the networks' place, so every total is known. The bucket keeps every version of every file, which
shows how often a result was written.
"""

import collections
import json
import os
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from birdsurvey import storage
from tests.doubles import UTM, dotted
from tests.servers import free_port, kill_tree, program, running, wait_until
from tests.service import rig

INBOX, OUT = "s3://soak/inbox", "s3://soak/results"
AHEAD = 12
"""How many drops are in the inbox and not yet finished."""
KILLS = {
    0.05: "watcher",
    0.10: "actor",
    0.15: "watcher",
    0.20: "node",
    0.25: "driver",
    0.30: "watcher",
    0.35: "actor",
    0.40: "watcher",
}
"""What is killed once this share of the drops is finished. The last watcher runs to the end."""
MOST_GROWTH = 0.03
# `ray start` will not add a node to a cluster that is kept on loopback.
NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
from birdsurvey.cluster.internals import bare_nodes
size = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100_000_000}
with bare_nodes(logs=False):
    node = Node(RayParams(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", **size), head=False)
signal.pause()
"""
SITECUSTOMIZE = """
import sys
if "birdsurvey.service.entry" in sys.orig_argv:
    from birdsurvey.survey import job
    from tests.doubles import Dots
    job.Network = Dots
"""


def put_drop(index: int) -> tuple[str, int | None]:
    """Copy one drop to the inbox. Returns its name, and its birds, or None if it is a bad one."""
    birds, path = 5 + index % 20, f"{INBOX}/drop {index:03}"
    others = {
        3: {".tif": b"II*\0 and no more"},
        5: {"/notes.txt": b"a folder that is counted once it is quiet"},
        7: {"/survey.yaml": b"out: s3://other", "/READY": b""},
        9: {"/empty.tif": b"", "/READY": b""},
    }.get(index % 10, {})
    is_folder = index % 10 in (5, 7, 9)
    if ".tif" not in others:
        dotted(path + ("/1.tif" if is_folder else ".tif"), 300, 200, birds, seed=index, **UTM)
    for ending, data in others.items():
        storage.write(path + ending, data)
    name = storage.name(path) + ("" if is_folder else ".tif")
    return name, None if index % 10 in (3, 7) else birds


def answers() -> collections.Counter[tuple[str, ...]]:
    """How often each drop's survey.json and error.json has been written."""
    pages = storage.client().get_paginator("list_object_versions")
    keys = pages.paginate(Bucket="soak", Prefix="results/drop").search("Versions[].Key")
    ends = ("/survey.json", "/error.json")
    return collections.Counter(tuple(k.split("/")[1:]) for k in keys if k and k.endswith(ends))


class Service(ExitStack):
    def start(self, folder: Path) -> None:
        self.folder, port = folder, free_port()
        self.enter_context(
            running(
                [program("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "s3"],
                folder / "minio.log",
                {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_ROOT_USER": "soak"}
                | {"MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"]},
            )
        )
        wait_until(lambda: rig.status(port, "/minio/health/cluster") == 200, "MinIO")
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        s3 = storage.client()
        s3.create_bucket(Bucket="soak")
        s3.put_bucket_versioning(Bucket="soak", VersioningConfiguration={"Status": "Enabled"})
        (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])
        self.head = self.enter_context(rig.ray_head(folder / "ray.log", {}, cpus=0))
        self.nodes = [self._node(), self._node()]
        self.watchers = [self._watcher(), self._watcher()]

    def leader(self):
        def working():
            return [w for w in self.watchers if rig.metric(w.port, "birdsurvey_watcher_active")]

        return wait_until(working, "a watcher at work", 600)[0]

    def kill(self, what: str) -> None:
        if what == "watcher":
            (victim := self.leader()).kill()
            victim.wait()
            self.watchers = [
                *(each for each in self.watchers if each is not victim),
                self._watcher(),
            ]
        elif what == "driver":
            self._find([self.head.pid], "birdsurvey.service.entry")[1].kill()
        else:
            root, actor = self._find([node.pid for node in self.nodes], "_RayWorker")
            if what == "actor":
                actor.kill()
            else:
                kill_tree(root)
                self.nodes = [*(node for node in self.nodes if node.pid != root), self._node()]

    def _find(self, roots: list[int], word: str) -> tuple[int, psutil.Process]:
        def search():
            for root in roots:
                for process in reversed(psutil.Process(root).children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        if word in " ".join(process.cmdline()):
                            return root, process
            return None

        return wait_until(search, f"a process of {word}", 600)

    def _node(self):
        command = [sys.executable, "-c", NODE, self.head.gcs]
        return self.enter_context(running(command, self.folder / "nodes.log"))

    def _watcher(self):
        options = [f"--address={self.head.address}", "--max-jobs=3", "--quiet-seconds=10"]
        options += ["--poll-seconds=2", "--retry-seconds=2"]
        return self.enter_context(rig.watching(self.folder / "watchers.log", INBOX, OUT, *options))


def soak(service: Service, drops: int) -> dict[str, object]:
    truth, kills, megabytes, done = {}, dict(KILLS), {}, 0
    progressed = time.monotonic()
    while done < drops and time.monotonic() - progressed < 900:
        while len(truth) < min(drops, done + AHEAD):
            truth.update([put_drop(len(truth))])
        if kills and done >= min(kills) * drops:
            print("Killing a", what := kills.pop(min(kills)), file=sys.stderr)
            service.kill(what)
        time.sleep(2)
        leader = service.leader()
        states = ("complete", "partial", "failed")
        now = int(sum(rig.metric(leader.port, "birdsurvey_drops", state=s) for s in states))
        if now > done:
            done, progressed = now, time.monotonic()
            rss = round(psutil.Process(leader.pid).memory_info().rss / 1e6, 1)
            print(f"{done} of {drops} finished, watcher {rss} MB", file=sys.stderr)
            if done >= drops / 2:
                megabytes[done] = rss
    written = answers()
    expected = {(name, "survey.json" if birds else "error.json") for name, birds in truth.items()}
    totals = {
        name: (rig.read_json(f"{OUT}/{name}/survey.json") or {}).get("total") for name in truth
    }
    return {
        "drops": drops,
        "bad": sum(answer == "error.json" for _, answer in expected),
        "killed": collections.Counter(what for at, what in KILLS.items() if at not in kills),
        "lost": sorted(expected - written.keys()),
        "wrongly_answered": sorted(written.keys() - expected),
        "miscounted": [name for name in truth if totals[name] != truth[name]],
        "counted_twice": sorted(k for k, n in written.items() if n > 1 and k[1] == "survey.json"),
        "watcher_mb": {at: megabytes[at] for at in (min(megabytes), max(megabytes))},
    }


def main() -> None:
    for variable in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
        del os.environ[variable]
    os.environ.update(
        AWS_ACCESS_KEY_ID="soak",
        AWS_SECRET_ACCESS_KEY=secrets.token_hex(16),
        AWS_CONFIG_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        CPL_AWS_AUTODETECT_EC2="NO",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_worker_niceness="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )
    folder = Path(tempfile.mkdtemp(prefix="soak"))
    print("Logs:", folder, file=sys.stderr)
    with Service() as service:
        service.start(folder)
        report = soak(service, int(sys.argv[1]) if sys.argv[1:] else 200)
    print(json.dumps(report, indent=2))
    first, *_, last = [*report["watcher_mb"].values()] * 2
    wrong = any(report[key] for key in ("lost", "wrongly_answered", "miscounted", "counted_twice"))
    sys.exit(wrong or last > first * (1 + MOST_GROWTH))


if __name__ == "__main__":
    main()
