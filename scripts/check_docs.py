#!/usr/bin/env python3
"""Compiles the C++ in the manual, runs the tutorial, and checks its links and its NumPy names.

usage: check_docs.py LIBGX COMPILER
"""

import inspect
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import array_api_strict as standard

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def pieces_of(page: Path) -> list[str]:
    """Each piece begins with a directive by which errors point into the page."""
    text = page.read_text()
    found = []
    for match in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, match.start(1)) + 1
        found.append(f'#line {line} "{page}"\n' + re.sub(r"#include.*|int main\(\)", "", match[1]))
    return found


def numpy_table() -> list[tuple[list[str], list[str]]]:
    """For each row, NumPy's names and gx's spellings."""
    text = (ROOT / "docs" / "from-other-libraries.md").read_text()
    section = text.split("## NumPy's names")[1].split("\n## ")[0]
    rows = []
    for left, right in re.findall(r"^\| (.*?) \| (`.*) \|$", section, re.MULTILINE):
        spellings = re.findall(r"`(.*?)`", right.replace(r"\|", "|"))
        own = [re.split("[(<]", spelling)[0].split("::")[-1] for spelling in spellings]
        names = own if left.startswith("The same") else re.findall(r"`(.*?)`", left)
        assert len(names) == len(spellings), f"the row for {left} has {len(spellings)} spellings"
        rows.append((names, spellings))
    return rows


def missing_names() -> list[str]:
    wanted = {name for name in standard.__all__ if inspect.isfunction(getattr(standard, name))}
    wanted = {name for name in wanted if "array_" not in name} | {
        *standard.linalg.__all__,
        *standard.fft.__all__,
    }
    listed = {name for names, _ in numpy_table() for name in names}
    return [f"the table of NumPy's names lacks {name}" for name in sorted(wanted - listed)]


def program() -> str:
    others = [piece for page in PAGES if page != TUTORIAL for piece in pieces_of(page)]
    others += [f"static_cast<void>({each});\n" for _, row in numpy_table() for each in row]
    functions = [f"void piece_{number}() {{\n{piece}}}\n" for number, piece in enumerate(others)]
    return (
        f'#include "{ROOT}/tests/support/names_in_docs.hpp"\n'
        f"struct pieces : names_in_docs {{\n{''.join(functions)}}};\n"
        f"int main() {{\n{''.join(pieces_of(TUTORIAL))}}}\n"
    )


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links() -> list[str]:
    found = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                found.append(f"{page}: there is no {name}#{anchor}")
    return found


def main(library: str, compiler: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder) / "docs.cpp", Path(folder) / "docs"
        source.write_text(program())
        headers = [f"-I{ROOT}/include", "-I/usr/include/eigen3"]
        linking = [library, f"-Wl,-rpath,{Path(library).resolve().parent}"]
        subprocess.check_call([compiler, "-std=c++20", *headers, source, *linking, "-o", built])
        subprocess.check_call([built])
    sys.exit("\n".join(broken_links() + missing_names()) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
