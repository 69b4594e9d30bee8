"""Mean latency against throughput, as an SVG picture with a line for each tool."""

import math
from collections.abc import Iterator

from bench import table

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 70, 690, 40, 345
LATENCIES_US = (5, 10, 20, 50, 100, 200, 500, 1000)
# For each tool: its colour, the option that its points differ in, and its legend.
TOOLS = {"gpuio": ("#0b6bcb", "depth", "gpuio, 16 threads, by depth"),
         "gdsio": ("#c2410c", "threads", "gdsio -x 2, by threads")}


def text(x: float, y: float, words: object, anchor: str = "middle", colour: str = "#444") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def elements(points: list[dict]) -> Iterator[str]:
    most_gib = 5 * math.ceil(max(map(table.throughput, points)) / table.GIB / 5)

    def x_of(gib: float) -> float:
        return LEFT + (RIGHT - LEFT) * gib / most_gib

    def y_of(us: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(us / LATENCIES_US[0], LATENCIES_US[-1] / LATENCIES_US[0])

    for us in LATENCIES_US:
        yield f'<path d="M{LEFT} {y_of(us):.0f}H{RIGHT}" stroke="#e4e4e4"/>'
        yield text(LEFT - 8, y_of(us) + 4, f"{us} µs", "end")
    for gib in range(0, most_gib + 1, 5):
        yield text(x_of(gib), BOTTOM + 18, gib)
    yield text((LEFT + RIGHT) / 2, BOTTOM + 40, "GiB/s into GPU memory")
    yield text(8, 22, "Mean latency of 4 KiB random reads from tmpfs", "start", "#111")
    for row, (tool, (colour, option, legend)) in enumerate(TOOLS.items()):
        own = sorted((point["jobs"][0]["options"][option], x_of(table.throughput(point) / table.GIB),
                      y_of(table.median(point, "latency_ns", "mean") / 1000))
                     for point in points if point["command"].startswith(tool))
        line = " ".join(f"{x:.1f},{y:.1f}" for _, x, y in own)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for value, x, y in own:
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>'
            yield text(x + 8, y + 12, value, "start", colour)
        yield text(LEFT + 130, TOP + 20 + 18 * row, legend, "start", colour)


def render(result: dict) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>', *elements(result["points"]), "</svg>\n"])
