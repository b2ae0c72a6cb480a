#!/usr/bin/env python3
"""Runs LAPACK's own testers over the drop-in BLAS, and compares them with the reference BLAS.

A part fails if it reports something over the drop-in that it does not over the reference.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

SYSTEM = Path("/usr/lib") / (sysconfig.get_config_var("MULTIARCH") or "")
SKIPPED = 77
SHARED_INPUTS = ("nep", "sep", "se2", "svd", "glm", "gqr", "gsv", "csd", "lse")
TYPED_INPUTS = ("ec", "ed", "gg", "gd", "sb", "sg", "bb", "bal", "bak", "gbal", "gbak")
QUICK = "test|glm|gqr|gsv|csd|lse|bb|zgd"  # all linear equations, and short parts of the rest
COMPLAINT = re.compile(r"fail|\*\*\*|illegal|INFO *=|error code|gx: .* failed", re.IGNORECASE)
COUNT = re.compile(r"(\d+) tests run|out of +(\d+) tests")


@dataclass(frozen=True)
class Part:
    name: str
    tester: str
    text: str


@dataclass(frozen=True)
class Outcome:
    tests: int
    complaints: list[str]


def linear_parts(folder: Path, name: str, tester: str) -> list[Part]:
    """Each kind of matrix is a line after the header, and so can run on its own."""
    lines = (folder / f"{name}.in").read_text().splitlines(keepends=True)
    end = 1 + max(i for i, line in enumerate(lines) if "error exits" in line)
    header = "".join(lines[:end])
    return [
        Part(f"{name}/{line[:3]}", tester, header + line) for line in lines[end:] if line.strip()
    ]


def all_parts(folder: Path) -> list[Part]:
    def whole(name: str, tester: str, file: str) -> Part:
        return Part(name, tester, (folder / f"{file}.in").read_text())

    parts = []
    for letter in "zcds":  # the slowest first
        parts += linear_parts(folder, f"{letter}test", f"xlintst{letter}")
        parts.append(whole(f"{letter}test_rfp", f"xlintstrf{letter}", f"{letter}test_rfp"))
        for name in SHARED_INPUTS + TYPED_INPUTS:
            file = name if name in SHARED_INPUTS else letter + name
            parts.append(whole(letter + name, f"xeigtst{letter}", file))
    for letters in ("zc", "ds"):
        parts += linear_parts(folder, f"{letters}test", f"xlintst{letters}")
    return parts


def shrunk(part: Part) -> Part:
    """The same tests, on matrices of one small size, blocked and not, with two right sides."""
    text = part.text
    for name, values in (("M", "5"), ("N", "5"), ("NRHS", "2"), ("NB", "1 3")):
        lines = rf"^.*Number of values of {name}\b.*\n.*$"
        text = re.sub(lines, f"{len(values.split())}\n{values}", text, flags=re.MULTILINE)
    return replace(part, text=text)


def run(part: Part, options: argparse.Namespace, **variables: str) -> tuple[int, str]:
    """Returns the tester's status and all that it printed."""
    folders = (options.testers, options.reference, os.environ.get("LD_LIBRARY_PATH"))
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, **variables}
    environment["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in folders if folder)
    try:
        ended = subprocess.run(
            [options.testers / part.tester],
            input=part.text,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=options.timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return 1, f"*** it took more than {options.timeout} s"
    return ended.returncode, ended.stdout


def outcome_of(status: int, report: str) -> Outcome:
    """The testers exit with 0 whatever they find."""
    lines = [" ".join(line.split()) for line in report.splitlines()]
    complaints = [line for line in lines if COMPLAINT.search(line)]
    if status != 0 or "End of tests" not in report:
        complaints.append(f"it stopped early, with status {status}")
    return Outcome(sum(int(a or b) for a, b in COUNT.findall(report)), complaints)


def compare(part: Part, options: argparse.Namespace) -> tuple[bool, int]:
    """Prints the verdict, and returns whether the part passed and how many tests it has."""
    start = time.monotonic()
    status, report = run(part, options, LD_PRELOAD=str(options.library))
    seconds = time.monotonic() - start
    if options.reports:
        (options.reports / (part.name.replace("/", "_") + ".out")).write_text(report)
    own = outcome_of(status, report)
    known = outcome_of(*run(part, options)).complaints if own.complaints else []
    new = [line for line in own.complaints if line not in known]
    verdict = "FAILED" if new else "as the reference" if own.complaints else "passed"
    details = "".join(f"\n    {line}" for line in new[:10])
    print(f"{part.name}: {verdict}, {own.tests} tests, {seconds:.1f} s{details}", flush=True)
    return not new, own.tests


def reaches_gx(options: argparse.Namespace) -> bool:
    """A library that cannot be preloaded is ignored, and then every part would pass."""
    part = shrunk(linear_parts(options.testers, "stest", "xlintsts")[0])
    one_type = replace(part, text=part.text[: part.text.rindex("SGE")] + "SGE 1\n1\n")
    _, report = run(one_type, options, LD_PRELOAD=str(options.library), GX_LOG="plan")
    device = "gpu" if os.environ.get("GX_DEVICE", "").startswith("gpu") else "host"
    return f"gx: plan for {device}" in report


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("library", type=path, help="libgx_blas.so")
    add("--testers", type=path, default=SYSTEM / "lapack", help="with inputs and liblapack.so.3")
    add("--reference", type=path, default=SYSTEM / "blas", help="with the reference libblas.so.3")
    add(
        "--only", help="a regular expression for the names of the parts, such as dtest/DSY or ^.svd"
    )
    add("--quick", action="store_true", help="small matrices, and by default only some parts")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--timeout", type=float, help="in seconds, for each part")
    add("--reports", type=path, help="a folder for what the testers print")
    return parser.parse_args()


def main() -> int | str:
    options = parse_options()
    for needed in (options.testers / "xlintsts", options.reference / "libblas.so.3"):
        if not needed.exists():
            print(f"Skipped: needs {needed}, which comes with the package liblapack-test")
            return SKIPPED
    # The complex eigenvalue testers keep their matrices on the stack.
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (most, most))
    wanted = options.only or (QUICK if options.quick else "")
    parts = [part for part in all_parts(options.testers) if re.search(wanted, part.name)]
    if not parts:
        return f"no part's name matches {wanted}"
    if not reaches_gx(options):
        return f"no call reached gx through {options.library}"
    if options.quick:
        parts = [shrunk(part) if part.tester.startswith("xlin") else part for part in parts]
    if options.reports:
        options.reports.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda part: compare(part, options), parts))
    failed = sum(not passed for passed, _ in results)
    print(f"{len(parts)} parts, {sum(tests for _, tests in results)} tests; {failed} parts failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
