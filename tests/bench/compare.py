"""Runs landfall and its rivals on one workload, in turns, so that a slow minute of the machine falls on all alike."""

import json
import math
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench.measure import checked_size, expect, measure, measure_landfall
from bench.workloads import WORKLOADS, Workload
from rig.folders import LocalFolder
from rig.stream import Stream

MB = 1_000_000


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int
    output_bytes: int


def compare(name: str, scale: float, rounds: int, scratch: Path) -> None:
    workload = WORKLOADS[name]
    contenders: dict[str, Callable[[float, Path], Result]] = {"landfall": partial(run_landfall, workload)}
    contenders |= {peer: partial(run_peer, peer, workload) for peer in workload.peers}
    if workload.plain:
        contenders["plain case"] = partial(run_landfall, WORKLOADS[workload.plain])

    results: dict[str, list[Result]] = {contender: [] for contender in contenders}
    for _ in range(rounds):
        for contender, run in contenders.items():
            results[contender].append(run(scale, scratch / "output"))
            shutil.rmtree(scratch / "output")
            # What one contender left unwritten must not be flushed on the time of the next.
            os.sync()

    seconds = {contender: median(result.seconds for result in some) for contender, some in results.items()}
    dataset = workload.dataset.scaled(scale)
    input_mb = sum(file.stat().st_size for file in (dataset.folder() / "files").iterdir()) / MB
    print(f"\n{name}: {dataset.total_rows:,} rows in {dataset.files:,} files, {input_mb:,.1f} MB")
    print(f"  {'':<12}{'seconds':>9}{'ratio':>8}{'peak MB':>9}{'output MB':>11}")
    for contender, some in results.items():
        ratio = seconds[contender] / seconds["landfall"]
        peak_mb, output_mb = max(result.peak_bytes for result in some) / MB, some[-1].output_bytes / MB
        print(f"  {contender:<12}{seconds[contender]:>9.3f}{ratio:>8.2f}{peak_mb:>9.0f}{output_mb:>11.1f}")
    if workload.plain:
        print(f"  takes {seconds['landfall'] / seconds['plain case']:.2f}x the time of {workload.plain}")
    elif workload.peers:
        best = min(workload.peers, key=seconds.__getitem__)
        print(f"  {seconds[best] / seconds['landfall']:.2f}x the speed of the fastest peer, {best}")


def stream_of(workload: Workload, scale: float, output: Path) -> Stream:
    folder, kind = workload.dataset.scaled(scale).folder(), workload.dataset.format
    read = dict(workload.read)
    if workload.declared and kind in ("json", "csv", "xml"):
        read["schema"] = (folder / "schema.ddl").read_text()
    source = LocalFolder(folder / "files")
    return Stream(source, str(output), output.with_suffix(".yaml"), kind, read, workload.target, workload.top)


def run_landfall(workload: Workload, scale: float, output: Path) -> Result:
    rows = workload.dataset.scaled(scale).total_rows
    taken = measure_landfall(stream_of(workload, scale, output), "run")
    summary = json.loads(taken.stdout)
    rescued = math.ceil(rows / workload.rescued_every) if workload.rescued_every else 0
    expect("rescued and corrupt rows", (summary["total_rows_rescued"], summary["total_rows_corrupt"]), (rescued, 0))
    return Result(taken.seconds, taken.peak_bytes, checked_size(output, rows))


def run_peer(peer: str, workload: Workload, scale: float, output: Path) -> Result:
    dataset = workload.dataset.scaled(scale)
    taken = measure(sys.executable, "-m", "bench.peers", peer, dataset.format, dataset.folder(), output)
    return Result(float(taken.stdout), taken.peak_bytes, checked_size(output, dataset.total_rows))
