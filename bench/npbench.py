#!/usr/bin/env python3
"""Times 28 kernels of NPBench in gx and in its rivals, and prints their table. Needs a GPU."""

import argparse
import math
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import chart

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"
PEER = [sys.executable, str(ROOT / "bench" / "npbench_peer.py")]
RIVALS = {"jax": "JAX", "compile": "torch.compile", "torch": "PyTorch", "cupy": "CuPy"}
FORMS = {"": "", "graph": ", in a graph", "unroll": ", unrolled"}

# For each kernel and each way to run it, the microseconds and the checksum.
Results = dict[str, dict[tuple[str, str], tuple[float, float]]]


def measure(results: Results, library: str, command: list[str]) -> None:
    for line in subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        if line.startswith("#"):
            print(library, line, file=sys.stderr)
            continue
        label, microseconds, checksum = line.split()[:3]
        name, _, form = label.partition("+")
        results[name][library, form] = float(microseconds), float(checksum)


def compile_side_by_side(names: list[str]) -> None:
    """Fills the rivals' disk caches, which takes far longer than the measurement."""
    count = max(len(os.sched_getaffinity(0)) * 3 // 4, 1)
    environment = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    jobs = [["compile", *names[i::count]] for i in range(count)] + [["cupy"]]
    processes = [
        subprocess.Popen([*PEER, *job, "--once"], stdout=subprocess.DEVNULL, env=environment)
        for job in jobs
    ]
    for process in processes:
        process.wait()


def table(results: Results) -> str:
    lines = [
        "| Kernel | As written | Fastest rival | Ratio | Captured | Fastest of all | Ratio |",
        "| --- | --: | --- | --: | --: | --- | --: |",
    ]
    ratios: dict[str, list[float]] = defaultdict(list)
    for name, ways in results.items():
        rivals = {way: time for way, (time, _) in ways.items() if way[0] != "gx"}
        cells = [f"`{name}`"]
        for form in ("", "capture"):
            best = min((way for way in rivals if form or not way[1]), key=rivals.__getitem__)
            own, checksum = ways["gx", form]
            if not math.isclose(checksum, ways[best][1], rel_tol=1e-4):
                sys.exit(f"{name}: the checksum is {checksum}, and {ways[best][1]} in {best[0]}")
            ratios[form].append(rivals[best] / own)
            rival = f"{RIVALS[best[0]]}{FORMS[best[1]]}: {rivals[best]:,.0f} µs"
            cells += [f"{own:,.0f} µs", rival, f"{ratios[form][-1]:.2f}"]
        if any(form for _, form in rivals):
            ratios["loops"].append(ratios["capture"][-1])
        lines.append("| " + " | ".join(cells) + " |")
    written, captured, loops = (
        statistics.geometric_mean(ratios[k]) for k in ("", "capture", "loops")
    )
    return "\n".join(lines) + (
        f"\n\nThe geometric mean is {written:.2f} as written, and {captured:.2f} captured."
        f" For the {len(ratios['loops'])} time loops, captured, it is {loops:.2f}.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build" / "release" / "bench")
    parser.add_argument("--write", action="store_true", help=f"replace the table in {PAGE.name}")
    arguments = parser.parse_args()

    results: Results = defaultdict(dict)
    measure(results, "gx", [str(arguments.programs / "gx_npbench")])
    compile_side_by_side(list(results))
    for rival in RIVALS:
        measure(results, rival, [*PEER, rival])
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    text = f"{subprocess.check_output(query, text=True).splitlines()[0]}.\n\n{table(results)}"
    print(text)
    if arguments.write:
        chart.replace_section(PAGE, "npbench", text)


if __name__ == "__main__":
    main()
