"""Costs that must not grow with a stream's age or its number of files."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench import targets
from bench.compare import stream_of
from bench.datasets import tiny_files
from bench.measure import checked_size, expect, measure_landfall
from bench.outcomes import MB, Outcome, Verdict
from bench.workloads import Workload
from rig import logs
from rig.folders import LocalFolder
from rig.stream import Stream

Scenario = Callable[[float, int, Path], Outcome]


def one_small_file(scale: float, rounds: int, scratch: Path) -> Outcome:
    """A whole run, evidence included: into a new table, and then into that table again."""
    workload = Workload(tiny_files(1))
    sample = next((workload.dataset.folder() / "files").iterdir()).read_bytes()
    stream = replace(stream_of(workload, 1, scratch / "table"), source=LocalFolder(scratch / "landing"))
    times = []
    for number in range(1 + 5 * rounds):
        stream.source.put(f"{number}.json", sample)
        times.append(measure_landfall(stream, "run").seconds * 1000)
    checked_size(stream.table, len(times) * workload.dataset.rows)
    return Outcome(
        f"{times[0]:.0f} ms for the first run, and {median(times[1:]):.0f} ms at the median of the later ones"
    )


def long_stream(scale: float, rounds: int, scratch: Path) -> Outcome:
    """The mean time between commits, over a tenth of the stream, which at scale 1 takes in a dozen checkpoints."""
    stream, count = loaded(3000, scale, scratch, maxFilesPerTrigger=1)
    times = [commit.stat().st_mtime for commit in logs.commits(stream.table) if logs.actions(commit, "txn")]
    expect("batches", len(times), count)
    window = count // 10
    early, late = ((times[end] - times[end - window]) / window * 1000 for end in (window, -1))
    text = f"{early:.1f} ms a batch at first, and {late:.1f} ms by batch {count:,}"
    return Outcome(text, [Verdict(targets.LATE_BATCH, late / early)])


def idle_run(scale: float, rounds: int, scratch: Path) -> Outcome:
    stream, count = loaded(100_000, scale, scratch)
    runs = [measure_landfall(stream, "run") for _ in range(rounds)]
    expect("files loaded by idle runs", sum(json.loads(run.stdout)["files_ingested"] for run in runs), 0)
    seconds = median(run.seconds for run in runs)
    return Outcome(f"{seconds:.2f} s to find nothing new among {count:,} files", [Verdict(targets.IDLE_RUN, seconds)])


def repair(scale: float, rounds: int, scratch: Path) -> Outcome:
    stream, count = loaded(100_000, scale, scratch)
    runs = []
    for _ in range(rounds):
        stream.forget_state()
        runs.append(measure_landfall(stream, "repair"))
    expect("files loaded after the repair", stream.run()["files_ingested"], 0)
    seconds, peak_mb = median(run.seconds for run in runs), max(run.peak_bytes for run in runs) / MB
    return Outcome(f"{seconds:.2f} s and {peak_mb:.0f} MB to rebuild the state of {count:,} files")


def undo(scale: float, rounds: int, scratch: Path) -> Outcome:
    """The other data files are out of reach meanwhile, so an undo that read one of them would fail."""
    stream, count = loaded(1000, scale, scratch, maxFilesPerTrigger=1)
    name = f"{count // 2:06}.json"
    version = stream.file(name)["table_version"]
    others = [
        Path(stream.table, added["path"])
        for commit in logs.commits(stream.table)
        for added in logs.actions(commit, "add")
        if int(commit.stem) != version
    ]
    for file in others:
        file.rename(file.with_suffix(".away"))
    taken = measure_landfall(stream, "undo", name)
    for file in others:
        file.with_suffix(".away").rename(file)
    checked_size(stream.table, tiny_files(count - 1).rows)
    return Outcome(f"{taken.seconds:.3f} s to undo one file, reading none of the {len(others):,} other data files")


def loaded(files: int, scale: float, scratch: Path, **read: object) -> tuple[Stream, int]:
    count = max(100, round(files * scale))
    workload = Workload(tiny_files(count), read=read)
    stream = stream_of(workload, 1, scratch / "table")
    measure_landfall(stream, "run")
    checked_size(stream.table, workload.dataset.rows)
    return stream, count


SCENARIOS: dict[str, Scenario] = {
    "one-small-file": one_small_file,
    "long-stream": long_stream,
    "idle-run": idle_run,
    "repair": repair,
    "undo": undo,
}
EXTRAS = ["repair", "undo"]
