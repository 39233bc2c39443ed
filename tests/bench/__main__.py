"""Times landfall on local files, as a whole process, beside DuckDB, Polars and pyarrow with delta-rs.

A ratio is a contender's time over landfall's. Peers are timed without their start-up, and do less: see bench/peers.py.
"""

import os
import sys
import tempfile
from pathlib import Path

from bench.compare import compare
from bench.options import parse
from bench.upkeep import SCENARIOS
from bench.workloads import WORKLOADS
from rig import environment


def main() -> None:
    options = parse(__doc__, [*WORKLOADS, *SCENARIOS])
    print(f"{os.cpu_count()} cores, scale {options.scale:g}, median of {options.rounds} rounds")
    failed = []
    for name in options.names:
        # Not in /tmp, which may be held in memory, where syncing is free.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=environment.tools()) as folder:
            scratch = Path(folder)
            environment.isolate(scratch)
            try:
                if name in WORKLOADS:
                    compare(name, options.scale, options.rounds, scratch)
                else:
                    print(f"\n{name}: {SCENARIOS[name](options.scale, options.rounds, scratch)}")
            except RuntimeError as error:
                print(f"\n{name}: FAILED: {error}")
                failed.append(name)
        sys.stdout.flush()
    if failed:
        sys.exit(f"\nfailed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
