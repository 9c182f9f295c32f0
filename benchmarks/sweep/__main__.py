"""`python -m benchmarks.sweep [NAME]...` times each subject on each site, and prints the worst."""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.sweep.site import sweep_site
from benchmarks.sweep.sizes import AXES, USUAL, ProjectSize, size_along
from benchmarks.sweep.tables import SweepTables

OPENED_AGAIN = (USUAL, "items")
# These start first, so that the processes end together.
SLOWEST = ("dimensions", "items", "periods")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep")
    parser.add_argument("names", nargs="*", default=["*"], help='patterns, such as "page *agreement*" or "command *"')
    parser.add_argument("--axes", nargs="+", choices=[USUAL, *AXES], default=[USUAL, *AXES])
    parser.add_argument("--items", type=int, default=ProjectSize().items, help="those of the usual project")
    parser.add_argument("--keep", type=Path, help="a folder to keep the built sites in, and to take them from")
    parser.add_argument("--processes", type=int, default=2, help="how many sites are worked on at once")
    parser.add_argument("--processor", action="store_true", help="print processor time, for a busy machine")
    parser.add_argument("--rows", type=int, default=12, help="of each table")
    parser.add_argument("--json", type=Path, help="a file to write every timing to")
    parser.add_argument("--profile", action="store_true", help="print a profile of each first use")
    return parser.parse_args()


def main(options: argparse.Namespace, kept: Path) -> int:
    kept.mkdir(parents=True, exist_ok=True)
    usual = ProjectSize(items=options.items)
    with ProcessPoolExecutor(options.processes, get_context("spawn"), max_tasks_per_child=1) as pool:
        sweep = partial(pool.submit, sweep_site, kept=kept, patterns=options.names, profile=options.profile)
        sites = {
            axis: sweep(size_along(axis, usual), again=axis in OPENED_AGAIN)
            for axis in sorted(options.axes, key=lambda axis: axis not in SLOWEST)
        }
        results = {axis: sites[axis].result() for axis in options.axes}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    tables = SweepTables(results, "processor" if options.processor else "clock", options.rows)
    print(*tables.lines(), sep="\n")
    for failure in tables.failures:
        print(f"NOT TIMED: {failure}", file=sys.stderr)
    return 1 if tables.failures else 0


if __name__ == "__main__":
    chosen = parse()
    with tempfile.TemporaryDirectory(prefix="adjudica-sweep-") as scratch:
        sys.exit(main(chosen, chosen.keep or Path(scratch)))
