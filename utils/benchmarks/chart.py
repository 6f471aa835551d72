"""Draws the speed table of docs/Benchmarks.md as docs/images/speed.svg."""

from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
COLORS = {"quant-opt": "#1f6feb", "ONNX Runtime": "#8b949e", "NNCF": "#d29922"}
LEFT, TOP, BAR, UNIT, WIDTH = 130, 50, 13, 60, 720


def read_ratios() -> dict[str, list[float | None]]:
    section = (DOCS / "Benchmarks.md").read_text().split("| Model |")[1].split("\n\n")[0]
    rows = [line.split(" | ") for line in section.splitlines()[2:]]
    return {
        row[0][2:]: [float(cell.split("x")[0]) if "x" in cell else None for cell in row[2:5]]
        for row in rows
    }


def draw(ratios: dict[str, list[float | None]]) -> str:
    height = TOP + 4 * BAR * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="16">Time to quantize, in bare forward passes</text>',
    ]
    for index, (name, color) in enumerate(COLORS.items()):
        parts.append(f'<text x="{LEFT + 120 * index}" y="36" fill="{color}">&#9632; {name}</text>')
    for row, (model, values) in enumerate(ratios.items()):
        top = TOP + 4 * BAR * row
        parts.append(f'<text x="{LEFT - 8}" y="{top + 23}" text-anchor="end">{model}</text>')
        for index, (value, color) in enumerate(zip(values, COLORS.values(), strict=True)):
            y, width = top + BAR * index, round(min((value or 0) * UNIT, WIDTH - LEFT - 50))
            label = f"{value:.2f}x" if value else "did not finish"
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{color}"/>'
            )
            parts.append(f'<text x="{LEFT + width + 4}" y="{y + 10}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "images/speed.svg").write_text(draw(read_ratios()))
