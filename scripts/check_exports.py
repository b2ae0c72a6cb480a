#!/usr/bin/env python3
"""Checks that libgx exports the functions that its headers declare, and nothing else.

usage: check_exports.py LIBGX THE_SAME_WITH_EVERYTHING_EXPORTED
"""

import re
import subprocess
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include"
NAME = re.compile(r"gx::[\w:~]+(?:<<|\(\))?(?=[(\[])")


def defined_symbols(library: str) -> list[tuple[str, str]]:
    """Returns each symbol's kind, as nm gives it, and its name."""
    command = ["nm", "--dynamic", "--demangle", "--defined-only", library]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [(kind, name) for _, kind, name in (line.split(" ", 2) for line in lines)]


def is_declared(symbol: str, headers: list[str]) -> bool:
    """Whether a header opens the function's innermost scope, and then names the function."""
    if not (match := NAME.match(symbol)):
        return False
    *_, scope, name = match[0].split("::")
    scope = "(?:gx::)?detail::blas" if "::detail::blas::" in match[0] else rf"[\w:]*\b{scope}"
    pattern = rf"(namespace|class|struct) {scope} {{.*[ *&]{re.escape(name)}\("
    # A type that no header knows marks an internal function of the same name.
    types = re.findall(r"gx::(?:\w+::)*(\w+)", symbol[match.end() :])
    return any(re.search(pattern, text, re.DOTALL) for text in headers) and all(
        any(re.search(rf"\b{used}\b", text) for text in headers) for used in types
    )


def faults(restricted: str, whole: str) -> list[str]:
    headers = [header.read_text() for header in HEADERS.rglob("*.hpp")]
    exported = {name for _, name in defined_symbols(restricted)}
    wanted = {
        name for kind, name in defined_symbols(whole) if kind == "T" and is_declared(name, headers)
    }
    found = [f"exported, and in no header: {name}" for name in exported - wanted]
    return sorted(found + [f"not in exported_names.txt: {name}" for name in wanted - exported])


if __name__ == "__main__":
    sys.exit("\n".join(faults(*sys.argv[1:])) or None)
