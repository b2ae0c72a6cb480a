#!/usr/bin/env python3
"""Checks that includes follow the layers of docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# For each folder, the beginnings of the project's headers that it may include. The longest
# folder that matches a file applies.
ALLOWED = {
    "include/gx/core": ("gx/core/",),
    "include/gx": ("gx/",),
    "src/core": ("gx/core/", "core/"),
    "src/fusion": ("gx/core/", "fusion/"),
    "src/jit": ("gx/core/", "core/", "jit/"),
    "src/ops/device": ("gx/core/", "ops/device/"),
    "src/ops": ("gx/core/", "core/", "fusion/", "jit/", "ops/"),
    "src/host": ("gx/core/", "core/", "fusion/", "host/"),
    "src/runtime": ("gx/", "core/", "fusion/", "jit/", "ops/", "host/", "runtime/"),
    "src/io": ("gx/", "core/", "io/", "sparse/triplets.hpp"),
    "src/sparse": ("gx/", "core/", "sparse/"),
    "src/blas": ("gx/", "blas/"),
    "src/linalg": ("gx/", "core/", "blas/term.hpp", "linalg/"),
    "src/scatter": ("gx/", "blas/term.hpp"),
    "tools": ("gx/",),
    "src/drop_in": ("gx/", "core/", "blas/pointer_call.hpp", "drop_in/"),
    "examples": ("gx/gx.hpp",),
    "bench": ("gx/gx.hpp",),
}
PROJECT_INCLUDE = re.compile(r'^#include (?:<(gx/.+)>|"(.+/.+)")', re.MULTILINE)


def violations() -> list[str]:
    found = []
    for top in ("include", "src", "tools", "examples", "bench"):
        for file in sorted((ROOT / top).rglob("*")):
            if file.suffix not in (".cpp", ".hpp", ".cuh"):
                continue
            name = file.relative_to(ROOT).as_posix()
            layer = max((folder for folder in ALLOWED if name.startswith(folder + "/")), key=len)
            for public, private in PROJECT_INCLUDE.findall(file.read_text()):
                if not (public or private).startswith(ALLOWED[layer]):
                    found.append(f"{name}: {layer} may not include {public or private}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
