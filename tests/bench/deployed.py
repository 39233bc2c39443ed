"""Measures the functions, and the binary on S3, on an emulator. Its own slowness is part of every figure."""

import os
import socket
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

from bench.compare import MB, stream_of
from bench.datasets import ORDERS, Dataset, tiny_files
from bench.measure import expect, measure_landfall
from bench.options import Options, parse
from bench.proxy import delaying_proxy
from bench.workloads import Workload
from rig import environment, tables
from rig.deployment import Deployment
from rig.emulator import Emulator, start_emulator
from rig.processes import background
from rig.samples import with_ids
from rig.terraform import Terraform
from rig.waiting import PATIENCE_SECONDS, eventually

DELAY_SECONDS = 0.020
SAMPLES_PER_ROUND = 7


@dataclass
class Bench:
    options: Options
    emulator: Emulator
    scratch: Path

    @cached_property
    def deployment(self) -> Deployment:
        bucket = self.emulator.new_bucket("deployed")
        deployment = Deployment("bench", self.emulator, self.scratch, {"manage_notifications": [bucket.bucket]})
        deployment.add("events", bucket / "in", bucket / "table")
        Terraform(self.scratch, deployment).apply()
        return deployment


def upload_to_queryable(bench: Bench) -> str:
    """From the start of an upload until Python's deltalake counts its row, on a deployment that was idle."""
    stream = bench.deployment["events"]

    def sample(number: int) -> float:
        bench.deployment.settle()
        started = time.perf_counter()
        stream.source.put(f"{number}.json", with_ids(str(number)))
        eventually("the row", lambda: tables.count(stream.table) > number, pause_seconds=0.03)
        return time.perf_counter() - started

    times = [sample(number) for number in range(SAMPLES_PER_ROUND * bench.options.rounds)]
    expect("rows", tables.count(stream.table), len(times))
    return f"{median(times):.2f} s at the median of {len(times)} uploads, and {max(times):.2f} s at worst"


def file_arrival_start(bench: Bench) -> str:
    """From starting the process until it asks for its first event, which is what Lambda calls its init."""
    name = bench.deployment.function("file-arrival")
    configured = bench.emulator.client("lambda").get_function_configuration(FunctionName=name)
    with zipfile.ZipFile(environment.package_dir() / "file-arrival/bootstrap.zip") as package:
        bootstrap = Path(package.extract("bootstrap", bench.scratch))
    bootstrap.chmod(0o755)

    def sample() -> float:
        with socket.create_server(("127.0.0.1", 0)) as runtime:
            runtime.settimeout(PATIENCE_SECONDS)
            settings = configured["Environment"]["Variables"] | {
                "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{runtime.getsockname()[1]}",
                "AWS_LAMBDA_FUNCTION_NAME": name,
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(configured["MemorySize"]),
                "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            }
            started = time.perf_counter()
            with background([bootstrap], bench.scratch / "start.log", settings), runtime.accept()[0] as connection:
                request = connection.recv(4096)
                seconds = time.perf_counter() - started
        expect("the first request", request.split()[:2], [b"GET", b"/2018-06-01/runtime/invocation/next"])
        return seconds * 1000

    times = [sample() for _ in range(SAMPLES_PER_ROUND * bench.options.rounds)]
    return f"{median(times):.1f} ms at the median of {len(times)} starts, and {max(times):.1f} ms at worst"


def slow_s3(bench: Bench, name: str, dataset: Dataset) -> str:
    """Source and table are both behind the proxy, which is there without the delay too, so that only that differs."""
    dataset = dataset.scaled(bench.options.scale)
    bucket = bench.emulator.new_bucket(name)
    source, files = bucket / "in", list((dataset.folder() / "files").iterdir())
    for file in files:
        source.put(file.name, file.read_bytes())
    stream = replace(stream_of(Workload(dataset), 1, bench.scratch / name), source=source)

    times: dict[float, list[float]] = {0: [], DELAY_SECONDS: []}
    for number in range(bench.options.rounds):
        for delay_seconds, taken in times.items():
            stream.table = str(bucket / f"table-{number}-{delay_seconds}")
            with delaying_proxy(bench.emulator.port, delay_seconds) as proxy:
                os.environ["AWS_ENDPOINT_URL"] = proxy.endpoint
                taken.append(measure_landfall(stream, "run").seconds)
                os.environ["AWS_ENDPOINT_URL"] = bench.emulator.endpoint
            expect("rows", tables.count(stream.table), dataset.total_rows)

    near, far = map(median, times.values())
    size_mb = sum(file.stat().st_size for file in files) / MB
    return (
        f"{len(files):,} files, {size_mb:,.1f} MB: {near:.2f} s, and {far:.2f} s with {DELAY_SECONDS * 1000:.0f} ms "
        f"more a request ({far - near:+.2f} s); {proxy.requests:,} requests, up to {proxy.most_at_once} at once"
    )


BENCHMARKS: dict[str, Callable[[Bench], str]] = {
    "slow-s3-small-files": lambda bench: slow_s3(bench, "small-files", tiny_files(1000)),
    "slow-s3-large-file": lambda bench: slow_s3(bench, "large-file", replace(ORDERS, rows=500_000, files=1)),
    "upload-to-queryable": upload_to_queryable,
    "file-arrival-start": file_arrival_start,
}


def main() -> None:
    options = parse(__doc__, BENCHMARKS)
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, start_emulator(Path(folder)) as emulator:
        bench = Bench(options, emulator, Path(folder))
        print(f"on an emulator, {os.cpu_count()} cores, scale {options.scale:g}")
        for name in options.names:
            print(f"{name}: {BENCHMARKS[name](bench)}", flush=True)


if __name__ == "__main__":
    main()
