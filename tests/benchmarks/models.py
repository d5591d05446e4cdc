#!/usr/bin/env python3
"""Times whole models with random weights, against the peers and targets in models.csv.

Rows are tokens a second, but plain steps for verify/ and seconds for wait/. A row that is `like` another was
not tuned for: it must reach 80% of that row's share of the limit (of its Must's share, if that row is not
measured). The exit status is 1 if a row fails or misses its Must.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import chart
import checks
import generation
import synth_gguf
from generation import Job, Model
from harness import Worker, option_parser, sinter
from shapes import SHAPES

COLUMNS = ("sinter", "llama.cpp", "pytorch", "limit", "must", "goal")
UNTUNED_SHARE = 0.8
SECONDS_A_LAYER = 7e-6  # what launches add to a decode step's limit, where shares are compared
BATCH_DEPTH = 128
DEFAULT_SEQUENCES = 8
ROW_NAME = re.compile(
    rf"(?:decode|prefill|verify)/(?P<size>.+)-(?P<mix>{'|'.join(synth_gguf.FILE_TYPES)})(?P<portable>-portable)?"
    r"(?:-context-(?P<depth>\d+)|-batch-(?P<sequences>\d+)|-(?P<prompt>\d+))?"
)


@dataclass
class Row:
    name: str
    figures: dict[str, float]  # by column
    like: "Row | None"
    size: str
    mix: str
    portable: bool = False
    job: Job | None = None  # a wait/ row has none

    @property
    def weights(self) -> str:
        return f"{self.size}-{self.mix}"

    @property
    def plan(self) -> str:
        return self.weights + "-portable" * self.portable

    @property
    def is_rate(self) -> bool:
        return self.job is not None and not self.job.verified

    @property
    def fair_limit(self) -> float:
        assert self.job
        launches = 0 if self.job.prompt else SECONDS_A_LAYER * SHAPES[self.size].layers / self.job.sequences
        return 1 / (1 / self.figures["limit"] + launches)


def parse_row(options: argparse.Namespace, name: str, figures: dict[str, float], like: Row | None) -> Row:
    """A row's name says all about it, as in decode/4b-q4_k_m-batch-8."""
    if name.startswith("wait/"):
        return Row(name, figures, like, *options.wait_model.rsplit("-", 1))
    match = ROW_NAME.fullmatch(name)
    if not match or match["size"] not in SHAPES:
        sys.exit(f"{options.table}: no workload is named {name}")
    depth, sequences, prompt = (int(match[part] or 0) for part in ("depth", "sequences", "prompt"))
    job = Job(sequences or 1, BATCH_DEPTH if sequences else depth, prompt, 0 if prompt else options.steps)
    if name.startswith("verify/"):
        job = Job(depth=BATCH_DEPTH, steps=options.steps // prompt or 1, verified=prompt)
    return Row(name, figures, like, match["size"], match["mix"], bool(match["portable"]), job)


def read_rows(options: argparse.Namespace) -> list[Row]:
    rows: dict[str, Row] = {}
    with options.table.open(newline="") as file:
        for line in csv.DictReader(file):
            name, like = line.pop("row"), line.pop("like")
            figures = {column: float(text) for column, text in line.items() if text}
            rows[name] = parse_row(options, name, figures, rows[like] if like else None)
    return [row for row in rows.values() if re.search(options.rows, row.name)]


def make_checkpoint(options: argparse.Namespace, row: Row) -> Path:
    path = options.checkpoints / f"{row.weights}.gguf"
    if not path.exists():
        synth_gguf.write(path, SHAPES[row.size], row.mix)
    return path


def target_of(options: argparse.Namespace, row: Row) -> list[str]:
    target = options.target or ("portable" if row.portable else None)
    return ["--target", target] if target else []


def compile_plan(
    options: argparse.Namespace, rows: list[Row], checkpoint: "Future[Path]", plan: Path
) -> Model:
    """Leaves out the buckets for prompts, or for batches, if no row would use them."""
    jobs = [row.job for row in rows if row.job]
    sequences = max(job.sequences for job in jobs)
    bounds = ["--set", f"sequences={1 if sequences == 1 else max(sequences, DEFAULT_SEQUENCES)}"]
    if not any(job.prompt or job.depth for job in jobs):
        bounds += ["--set", "tokens=1"]
    sinter(options, "compile", checkpoint.result(), *bounds, *target_of(options, rows[0]), "-o", plan)
    return Model(options.build, plan, checkpoint.result(), "cpu" if options.target == "cpu" else "cuda")


def time_waiting(options: argparse.Namespace, row: Row, checkpoint: Path, folder: Path) -> float:
    """Of a whole process, with the default options. The rows share a kernel cache, which starts empty."""
    plan, cache = folder / "wait.plan", str(folder / "cache")

    def compile_default() -> None:
        sinter(options, "compile", checkpoint, *target_of(options, row), "-o", plan, SINTER_CACHE=cache)

    if row.name != "wait/compile-empty-cache" and not plan.exists():
        compile_default()
    if row.name == "wait/start":
        return generation.seconds_of(lambda: sinter(options, "generate", plan, "--tokens", "1,2,3", "-n", 1))
    return generation.seconds_of(compile_default)


def verdict(row: Row) -> str:
    def reaches(column: str) -> bool:
        margin = row.figures["sinter"] - row.figures[column]
        return margin >= 0 if row.is_rate else margin <= 0

    if "must" in row.figures and not reaches("must"):
        return "MISSED"
    return "goal" if "goal" in row.figures and reaches("goal") else "ok"


def print_row(row: Row, note: str) -> None:
    figures, digits = row.figures, 0 if row.is_rate else 2
    cells = [f"{figures[column]:9.{digits}f}" if column in figures else " " * 9 for column in COLUMNS]
    share = f"{figures['sinter'] / figures['limit']:5.0%}" if {"limit", "sinter"} <= set(figures) else ""
    print(f"{row.name:33}{' '.join(cells)} {share:5}  {note}", flush=True)


class Benchmark:
    def __init__(self, options: argparse.Namespace, rows: list[Row], folder: Path) -> None:
        self.options, self.folder = options, folder
        self.worker = Worker(options.timeout, "forkserver")
        self.checker = Worker(options.timeout, "forkserver")  # keeps PyTorch out of the timed process
        self.makers = ThreadPoolExecutor(2 * len(rows) + 2)
        self.compilers = ThreadPoolExecutor(max((os.cpu_count() or 1) // 4, 1))  # each has threads of its own
        self.opening = self.makers.submit(self.worker.call, generation.open_gpu)
        self.importing = [self.makers.submit(self.checker.call, checks.prepare)] if options.check else []
        self.checkpoints: dict[str, Future[Path]] = {}
        self.plans: dict[str, Future[Model]] = {}
        for row in rows:
            if row.weights not in self.checkpoints:
                self.checkpoints[row.weights] = self.makers.submit(make_checkpoint, options, row)
            if row.job and row.plan not in self.plans:
                sharers = [other for other in rows if other.plan == row.plan]
                files = self.checkpoints[row.weights], folder / f"{row.plan}.plan"
                self.plans[row.plan] = self.compilers.submit(compile_plan, options, sharers, *files)

    def measure(self, row: Row) -> float:
        self.opening.result()
        # Compilers that are still at work would slow the loop that feeds the card.
        wait([*self.checkpoints.values(), *self.plans.values(), *self.importing])
        if not row.job:
            return time_waiting(self.options, row, self.checkpoints[row.weights].result(), self.folder)
        timer = generation.tokens_a_second if row.is_rate else generation.cost_of_verifying
        return self.worker.call(timer, self.plans[row.plan].result(), row.job)

    def check(self, rows: list[Row]) -> Iterator[checks.Finding]:
        """The accuracy of each row of one checkpoint, and then the memory of the largest."""
        runs = [(self.plans[row.plan].result(), row.job) for row in rows if row.job]
        yield from self.checker.call(checks.accuracy, runs)
        largest = max(runs, key=lambda run: run[1].sequences * run[1].length)
        yield checks.memory(self.options, *largest, self.checker.call(checks.bytes_held, *largest))

    def report_checks(self, rows: list[Row]) -> bool:
        names, all_hold = [*(row.name for row in rows), rows[0].weights], True
        try:
            for name, finding in zip(names, self.check(rows), strict=True):
                print(f"{name:33}{finding.text}  {'ok' if finding.holds else 'FAILED'}", flush=True)
                all_hold &= finding.holds
        except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
            print(f"{rows[0].weights:33}FAILED {error}", flush=True)
            return False
        return all_hold

    def report(self, row: Row) -> bool:
        """Prints the row, and says whether it passes."""
        if like := row.like:
            share = like.figures.get("sinter", like.figures["must"]) / like.fair_limit
            row.figures["must"] = UNTUNED_SHARE * share * row.fair_limit
        try:
            row.figures["sinter"] = self.measure(row)
        except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
            print_row(row, f"FAILED {error}")
            return False
        print_row(row, verdict(row))
        return verdict(row) != "MISSED"


def parse_options() -> argparse.Namespace:
    parser = option_parser(__doc__, "models.csv", 300)
    parser.add_argument(
        "--checkpoints", type=Path, help="where they are kept, 100 GB for all rows (BUILD/checkpoints)"
    )
    parser.add_argument("--check", action="store_true", help="then check each plan's accuracy and memory")
    parser.add_argument("--json", type=Path, help="add the results to this file")
    parser.add_argument("--chart", type=Path, help="draw them, and those that --json holds, in this SVG file")
    parser.add_argument("--chart-rows", default="", help="a regular expression that chooses the chart's rows")
    parser.add_argument("--steps", type=int, default=128, help="of decoding")
    parser.add_argument("--wait-model", default="4b-q4_k_m", help="the model of the wait/ rows")
    options = parser.parse_args()
    options.checkpoints = options.checkpoints or options.build / "checkpoints"
    return options


def save(options: argparse.Namespace, rows: list[Row]) -> None:
    results = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    results |= {row.name: row.figures for row in rows if "sinter" in row.figures}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.chart:
        chosen = {name: results[name] for name in sorted(results) if re.search(options.chart_rows, name)}
        options.chart.write_text(chart.draw(chosen))


def main() -> int:
    options = parse_options()
    rows = read_rows(options)
    if not rows and not options.chart:
        sys.exit(f"no row of {options.table} matches '{options.rows}'")
    plans = [row.plan for row in rows]
    rows.sort(key=lambda row: (not row.job, plans.index(row.plan)))  # so that each plan loads once
    options.checkpoints.mkdir(parents=True, exist_ok=True)
    print(f"{'':43}{'measured earlier':>19}\n{'':33}{' '.join(f'{column:>9}' for column in COLUMNS)} share")
    passed = 0
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options, rows, Path(folder))
        for row in rows:
            passed += benchmark.report(row)
            save(options, rows)
        benchmark.worker.pool.shutdown()
        checked = [
            benchmark.report_checks([row for row in rows if row.is_rate and row.weights == weights])
            for weights in dict.fromkeys(row.weights for row in rows if row.is_rate and options.check)
        ]
        benchmark.checker.pool.shutdown()
    save(options, rows)
    print(f"{passed} of {len(rows)} rows pass")
    return 0 if passed == len(rows) and all(checked) else 1


if __name__ == "__main__":
    sys.exit(main())
