"""Time mapledger against its peers, and print each row of the table as it is measured.

    python -m benchmarks.speed [--quick] [--only ROW ...] [--data NAME ...] [--sizes N ...]

docs/performance.md explains the method. The exit status is 1 if a target is missed.
"""

import argparse
import os
import platform
import signal
import sys
import time
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import data, peers
from benchmarks.peers import STUDY, Peers, Timing
from benchmarks.speed_quality import Judge
from benchmarks.speed_service import Ours, warm_service
from mapledger.machine import cores, memory
from mapledger.schemas.measures import MeasureSpec
from mapledger.science.measures import measure
from mapledger.science.space import Space

TSNE, UMAP = [{"method": "tsne"}], [{"method": "umap"}]
METHODS = {"t-SNE": TSNE, "UMAP": UMAP}
RIVALS = {
    "manifolds-rs, FFT": peers.manifolds_rs,
    "manifolds-rs, Barnes–Hut": peers.manifolds_rs_barnes_hut,
    "tsne-h2pack": peers.tsne_h2pack,
    "scikit-learn": peers.scikit_learn,
}
REPEAT_BELOW_SECONDS = 3
SEEDED_UMAP_ROWS = 70_000


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    holds: bool | None = None


def median(call):
    """Of three calls if they are short, and else of one."""
    first = call()
    if first.seconds >= REPEAT_BELOW_SECONDS:
        return first
    return sorted([first, call(), call()], key=lambda timing: timing.seconds)[1]


def seconds(timing, quality=None):
    time_taken = f"{'> ' if timing.result is None else ''}{timing.seconds:.3g} s"
    return f"{time_taken} ({quality})" if quality else time_taken


def versus(work, ours, name, theirs, factor, qualities=(None, None), fair=True):
    ratio = theirs.seconds / ours.seconds
    return Line(
        work,
        seconds(ours, qualities[0]),
        f"{name}: {seconds(theirs, qualities[1])}",
        f"{'> ' if theirs.result is None else ''}{ratio:.3g}×",
        f"≥ {factor}×",
        bool(fair and ratio >= factor),
    )


def measured(values, coordinates, names=()):
    """mapledger's measures in this process, from nothing: those named, or else the default ones."""
    began = time.perf_counter()
    found = measure(
        Space(values), coordinates, [MeasureSpec(name=n) for n in names], None, defaults=not names
    )
    return Timing(time.perf_counter() - began, found.metrics)


@dataclass
class Bench:
    """The rows of the table, for one data set. Each method takes a number of rows, and yields lines."""

    name: str
    ours: Ours
    peers: Peers
    limit: float
    judges: dict[int, Judge] = field(default_factory=dict)

    def small(self, rows):
        for name, embeddings in METHODS.items():
            ours = median(partial(self.ours.time, data.load(self.name, rows), embeddings))
            yield Line(f"{name} job", seconds(ours), target="≤ 0.3 s", holds=ours.seconds <= 0.3)

    def tsne(self, rows):
        values, ours, judge = self._map(rows, TSNE)
        quality = judge(self.ours.coordinates(ours))
        stock = median(partial(self.peers.time, peers.opentsne, values))
        reference = judge(stock.result)
        fair = quality.equals(reference)
        yield versus("t-SNE", ours, "openTSNE", stock, 8, (quality, reference), fair)
        for name, rival in RIVALS.items():
            theirs = self._peer(rival, values, enough=2 * ours.seconds)
            their_quality = None if theirs.result is None else judge(theirs.result)
            line = versus("t-SNE", ours, name, theirs, 2, (None, their_quality), fair)
            if their_quality and not their_quality.equals(reference):
                line = replace(line, target="none: lower quality", holds=None)
            yield line

    def umap(self, rows):
        values, ours, judge = self._map(rows, UMAP)
        quality = judge(self.ours.coordinates(ours))
        modern = median(partial(self.peers.time, peers.umap_modern, values))
        reference = judge(modern.result)
        fair = quality.equals(reference)
        metrics = median(partial(measured, values, modern.result))
        both = Timing(modern.seconds + metrics.seconds, modern.result)
        yield versus("UMAP", ours, "umap-learn, modern, and metrics", both, 1, (quality, reference), fair)
        if rows >= SEEDED_UMAP_ROWS:
            seeded = self._peer(peers.umap_seeded, values, enough=4 * ours.seconds)
            their_quality = None if seeded.result is None else judge(seeded.result)
            yield versus("UMAP", ours, "umap-learn, seeded default", seeded, 4, (None, their_quality), fair)

    def study(self, rows):
        values = data.load(self.name, rows)
        sweeps = [
            {"method": "tsne", "perplexity": STUDY["perplexity"]},
            {"method": "umap", "n_neighbors": STUDY["n_neighbors"]},
        ]
        ours = self.ours.time(values, sweeps, STUDY["seeds"])
        script = self._peer(peers.careful_script, values, enough=5 * ours.seconds)
        yield versus("12-run study", ours, "careful script", script, 5)

    def metrics(self, rows):
        values, names = data.load(self.name, rows), ("trustworthiness", "continuity")
        coordinates = self.ours.coordinates(self.ours.time(values, TSNE))
        ours = median(partial(measured, values, coordinates, names))
        zadu = self.peers.time(peers.zadu, values, coordinates)
        found = [ours.result[name].value for name in names], [zadu.result[name] for name in names]
        same = all(abs(a - b) < 1e-6 for a, b in zip(*found, strict=True))
        shown = [", ".join(f"{value:.6f}" for value in side) for side in found]
        yield versus("Trustworthiness, continuity", ours, "ZADU", zadu, 20, shown, same)

    def million(self, rows):
        values = data.load(self.name, rows)
        for name, embeddings in METHODS.items():
            tenth = self.ours.time(values[: rows // 10], embeddings)
            with self.ours.memory() as samples:
                whole = self.ours.time(values, embeddings)
            growth, peak = whole.seconds / tenth.seconds / 10, max(samples) / 1e9
            yield Line(
                f"{name} at scale",
                f"{seconds(whole, f'''KNN {self.ours.metric(whole, "knn"):.3f}''')}, {peak:.1f} GB",
                f"itself at {rows // 10:,}: {seconds(tenth)}",
                f"{growth:.2f}× a row",
                "≤ 2× a row, ≤ 6 GB",
                growth <= 2 and peak <= 6,
            )

    def _map(self, rows, embeddings):
        values = data.load(self.name, rows)
        if rows not in self.judges:
            self.judges[rows] = Judge(values)
        ours = median(partial(self.ours.time, values, embeddings))
        return values, ours, partial(self.judges[rows], tsne=embeddings is TSNE)

    def _peer(self, peer, values, enough):
        """A peer is stopped at the limit, but never before it has taken long enough to decide its row."""
        return median(partial(self.peers.time, peer, values, limit=max(self.limit, 1.1 * enough)))


SIZES = {
    "small": [200],
    "tsne": [2000, 5000, 10_000, 70_000],
    "umap": [2000, 10_000, 70_000],
    "metrics": [10_000],
    "study": [8000],
    "million": [1_000_000],
}
QUICK_SIZES = {"small": [200], "tsne": [2000, 5000], "umap": [2000], "metrics": [10_000]}


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="small sizes only, in a few minutes")
    parser.add_argument("--only", nargs="+", action="extend", choices=SIZES, help="rows of the table")
    parser.add_argument("--data", nargs="+", action="extend", choices=data.SETS, help="data sets")
    parser.add_argument("--sizes", nargs="+", type=int, help="numbers of rows, in place of each row's own")
    parser.add_argument(
        "--limit", type=float, default=20, help="seconds after which to stop a peer that has lost"
    )
    parser.add_argument(
        "--output", type=Path, default=data.CACHE / "speed.md", help="each line is added to it"
    )
    return parser.parse_args()


def main():
    asked = arguments()
    sizes = QUICK_SIZES if asked.quick else SIZES
    plan = [(row, n) for row in asked.only or sizes for n in asked.sizes or sizes.get(row, SIZES[row])]
    names = asked.data or list(data.SETS)

    asked.output.parent.mkdir(parents=True, exist_ok=True)

    def say(text):
        print(text, flush=True)
        with asked.output.open("a", encoding="utf-8") as file:
            print(text, file=file)

    libraries = ", ".join(f"{name} {version(name)}" for name in ("openTSNE", "umap-learn", "scikit-learn"))
    say(f"\n{cores()} cores, {memory() / 2**30:.0f} GiB, {platform.machine()}; {libraries}\n")
    say(
        "| Work | Data | Rows | mapledger | Peer | Ratio | Target | Holds |\n|---|---|--:|---|---|--:|---|---|"
    )
    missed = False
    with Peers() as rivals, warm_service(data.load(names[0], peers.PAST_UMAPS_THRESHOLDS)) as ours:
        for name in names:
            bench = Bench(name, ours, rivals, asked.limit)
            for row, rows in plan:
                for line in getattr(bench, row)(rows):
                    verdict = {True: "yes", False: "**no**", None: ""}[line.holds]
                    cells = (
                        line.work,
                        name,
                        f"{rows:,}",
                        line.ours,
                        line.peer,
                        line.ratio,
                        line.target,
                        verdict,
                    )
                    say(f"| {' | '.join(cells)} |")
                    missed |= line.holds is False
    return int(missed)


if __name__ == "__main__":
    # Some hosts pin OpenBLAS to an older CPU's kernels, which would slow the peers. Children start without.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the service is stopped too.
    sys.exit(main())
