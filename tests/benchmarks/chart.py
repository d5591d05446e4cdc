"""Draws saved results as an SVG chart: for each row, every engine's speed as a bar."""

from xml.sax.saxutils import escape

ENGINES = {
    "sinter": ("Sinter", "#d9622b"),
    "pytorch": ("PyTorch", "#5b7fa6"),
    "llama.cpp": ("llama.cpp", "#9aa3ad"),
}
WIDTH, LABEL_WIDTH, LONGEST_BAR = 760, 230, 460
BAR_HEIGHT, ROW_GAP, TOP = 13, 10, 58


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{escape(words)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR_HEIGHT - 2}" fill="{colour}"/>'


def draw(results: dict[str, dict[str, float]]) -> str:
    """Has the rows of tokens a second that have a peer, each scaled to its own fastest engine."""
    parts = [text(10, 20, "Tokens a second on one H100 (PyTorch runs bf16 weights)", ' font-weight="bold"')]
    for i, (title, colour) in enumerate(ENGINES.values()):
        parts += [bar(LABEL_WIDTH + 110 * i, 32, 11, colour), text(LABEL_WIDTH + 110 * i + 16, 42, title)]
    y = TOP
    for name, figures in results.items():
        speeds = {engine: figures[engine] for engine in ENGINES if engine in figures}
        if name.startswith("wait/") or "sinter" not in speeds or len(speeds) == 1:
            continue
        parts.append(text(LABEL_WIDTH - 8, y + 10, name, ' text-anchor="end"'))
        for engine, speed in speeds.items():
            length = LONGEST_BAR * speed / max(speeds.values())
            parts.append(bar(LABEL_WIDTH, y, length, ENGINES[engine][1]))
            parts.append(text(LABEL_WIDTH + length + 5, y + 10, f"{speed:,.0f}"))
            y += BAR_HEIGHT
        y += ROW_GAP
    size = f'width="{WIDTH}" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
