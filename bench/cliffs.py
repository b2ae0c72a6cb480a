#!/usr/bin/env python3
"""Times seeded random formulas against their rooflines, and lists the worst. Needs a GPU."""

import argparse
import os
import statistics
import subprocess
from pathlib import Path

import chart

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"
MEGABYTES = "128"


def measure(program: Path, seed: int, count: int) -> list[str]:
    share = -(-count // min(len(os.sched_getaffinity(0)), 12))
    starts = range(seed, seed + count, share)
    compiling = [
        subprocess.Popen([program, str(at), str(share), MEGABYTES, "compile"]) for at in starts
    ]
    for process in compiling:
        process.wait()
    command = [str(program), str(seed), str(count), MEGABYTES]
    return subprocess.check_output(command, text=True).splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--worst", type=int, default=20, help="how many to list")
    parser.add_argument("--programs", type=Path, default=ROOT / "build" / "release" / "bench")
    parser.add_argument("--write", action="store_true", help=f"replace the figures in {PAGE.name}")
    arguments = parser.parse_args()

    device, *lines = measure(arguments.programs / "gx_cliffs", arguments.seed, arguments.count)
    lines.sort(key=lambda line: float(line.split("\t")[1]))
    shares = [float(line.split("\t")[1]) for line in lines]
    summary = (
        f"{device}. Of {len(shares)} formulas from seed {arguments.seed} on,\n"
        f"the median reaches {statistics.median(shares):.2f} of its roofline, the 5th percentile"
        f" {shares[len(shares) // 20]:.2f} and the worst {shares[0]:.2f}.\n"
    )
    print(*lines[: arguments.worst], summary, sep="\n")
    if arguments.write:
        chart.replace_section(PAGE, "cliffs", summary)
        chart.draw_shares(shares)


if __name__ == "__main__":
    main()
