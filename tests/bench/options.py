"""The command line that both benchmarks have."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Options:
    names: list[str]
    scale: float
    rounds: int


def parse(description: str | None, names: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(description=description, epilog=f"names: {', '.join(names)}")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="NAME", help="names, or globs over them")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the inputs (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="times are the median of this many (default: 3)")
    arguments = parser.parse_args()
    if arguments.scale <= 0 or arguments.rounds < 1:
        parser.error("--scale and --rounds must be above 0")
    for pattern in arguments.only:
        if not any(fnmatchcase(name, pattern) for name in names):
            parser.error(f"no benchmark is named {pattern}; --help lists them")
    chosen = [name for name in names if any(fnmatchcase(name, pattern) for pattern in arguments.only)]
    return Options(chosen, arguments.scale, arguments.rounds)
