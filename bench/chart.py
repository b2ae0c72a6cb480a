#!/usr/bin/env python3
"""Draws the charts of the docs. As a program, it draws the README's from the table of speeds."""

from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROWS = {
    "dense_layer/bfloat16/4096": "relu(A*B + bias), bfloat16, 4096",
    "product/double/4096": "A*B, double, 4096",
    "product/float/4096": "A*B, float, 4096",
    "product/int8/4096": "A*B, int8, 4096",
    "gated": "gelu(A*B + bias) % G + R",
    "kmeans": "k-means assignment",
    "logistic": "X.t() * (sigmoid(X*w) - y)",
    "softmax_mid": "softmax, 8192 x 8192",
    "everyday/manhattan": "distances between all rows",
    "vocabulary/sort/67108864": "sort, 2^26 floats",
    "contraction/causal/128": "causal attention, heads of 128",
    "gpt2/token": "GPT-2, one more token",
    "blas/double/syrk": "syrk, double, 4096",
    "blas/double/trsm": "trsm, double, 4096",
    "sparse/csr": "CSR times a vector",
    "sparse/csr_power_law": "the same, very uneven rows",
    "sparse/bsr_3": "BSR, 3 x 3 blocks",
    "sparse/cg": "an iteration of CG",
}
LEFT, TOP, PITCH, UNIT = 230, 34, 22, 130  # pixels


def replace_section(page: Path, name: str, text: str) -> None:
    before, start, rest = page.read_text().partition(f"<!-- {name} -->\n")
    page.write_text(before + start + text + rest[rest.index("<!-- end -->") :])


def canvas(width: float, height: float) -> list[str]:
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]


def draw_shares(shares: list[float]) -> None:
    """The random formulas, in order from the worst."""
    left, bottom, width, unit = 50, 250, 600, 200
    parts = canvas(left + width + 20, bottom + 45)
    parts.append(f'<text x="{left}" y="20" font-weight="bold">The share of the roofline</text>')
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = left + tick * width, bottom - tick * unit
        parts += [
            f'<path d="M{left} {y}h{width}M{x} {bottom}v5" stroke="#bbb"/>',
            f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{tick:g}</text>',
            f'<text x="{x}" y="{bottom + 19}" text-anchor="middle">{tick:.0%}</text>',
        ]
    points = (
        f"{left + width * i / len(shares):.0f},{bottom - min(share, 1.1) * unit:.0f}"
        for i, share in enumerate(shares)
    )
    parts += [
        f'<polyline points="{" ".join(points)}" fill="none" stroke="#2f6fad" stroke-width="2"/>',
        f'<text x="{left}" y="{bottom + 38}">Random formulas, in order from the worst</text>',
    ]
    (DOCS / "cliffs.svg").write_text("\n".join([*parts, "</svg>\n"]))


def draw() -> None:
    lines = (DOCS / "performance.md").read_text().splitlines()
    cells = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    table = {row[0]: (row[3], float(row[5])) for row in cells if row[5:] and row[0] in ROWS}
    width = LEFT + max(ratio for _, ratio in table.values()) * UNIT + 190
    height = TOP + PITCH * len(table) + 10
    parts = [
        *canvas(width, height),
        f'<text x="{LEFT}" y="20" font-weight="bold">The rival\'s time divided by gx\'s</text>',
    ]
    for place, name in enumerate(name for name in ROWS if name in table):
        rival, ratio = table[name]
        y, end = TOP + place * PITCH, LEFT + max(ratio, 1) * UNIT
        colour = "#2f6fad" if ratio >= 1 else "#c0632b"
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{ROWS[name]}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{ratio * UNIT:.0f}" height="16" fill="{colour}"/>',
            f'<text x="{end + 6:.0f}" y="{y + 13}">{ratio:.2f} {rival}</text>',
        ]
    parts.append(f'<path d="M{LEFT + UNIT} {TOP - 6}V{height - 8}" stroke="black"/>')
    (DOCS / "speed.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    draw()
