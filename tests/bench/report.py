"""Prints a race's figures as the rows of a table, and draws the main ones."""

import math
from pathlib import Path
from typing import NamedTuple

from contenders import LIMITS, OURS

TITLES = {
    "ladle": "Ladle",
    "daemon": "Through the daemon",
    "bridge": "Ladle with `--bridge`",
    "database": "The database alone",
    "atomic": "The same in one transaction",
    "duckdb": "DuckDB",
    "connectorx": "ConnectorX",
    "sqoop": "Sqoop",
}
ENDS = {"pg": "PostgreSQL", "my": "MariaDB", "text": "text", "parquet": "Parquet"}
BAR, GAP, LEFT, WIDTH = 16, 30, 100, 560


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    files_mb: float = 0
    was_cut_off: bool = False


FAILURE = Cost(math.inf, math.inf, math.inf)


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def cost_cell(cost: Cost | None) -> str:
    if cost is None:
        return ""
    if cost.wall_seconds == math.inf:
        return "fails"
    if cost.was_cut_off:
        return f"over {cost.wall_seconds:.0f}"
    size = f" / {cost.files_mb:.0f}" if cost.files_mb >= 1 else ""
    places = 3 if cost.wall_seconds < 1 else 2
    return f"{cost.wall_seconds:.{places}f} / {cost.cpu_seconds:.2f} / {cost.peak_mib:.0f}{size}"


def ratio_cell(costs: dict[str, Cost]) -> str:
    peers = [(cost.wall_seconds, name) for name, cost in costs.items() if name not in LIMITS | OURS]
    if not peers or "ladle" not in costs:
        return ""
    wall, name = min(peers)
    return f"{costs['ladle'].wall_seconds / wall:.2f} of {TITLES[name]}"


def draw(races: dict[str, dict[str, Cost]], file: Path) -> None:
    """Each workload has its own scale, which ends at its slowest contender."""
    shapes, y = [], 0
    for name, costs in races.items():
        title = " to ".join(ENDS[end] for end in name.split("-to-"))
        y += GAP
        shapes.append(f'<text x="12" y="{y - 6}" font-weight="bold">{title[0].upper()}{title[1:]}</text>')
        walls = sorted((cost.wall_seconds, who) for who, cost in costs.items() if who not in LIMITS | {"bridge"})
        walls = [(wall, who) for wall, who in walls if wall < math.inf]
        for wall, who in walls:
            length, colour = round(wall / walls[-1][0] * WIDTH), "#0b6bcb" if who == "ladle" else "#b4bcc6"
            shapes.append(
                f'<text x="12" y="{y + 12}">{TITLES[who]}</text>'
                f'<rect x="{LEFT}" y="{y + 1}" width="{length}" height="{BAR - 3}" rx="2" fill="{colour}"/>'
                f'<text x="{LEFT + length + 6}" y="{y + 12}">{wall:.1f} s</text>'
            )
            y += BAR
    size = f'width="{LEFT + WIDTH + 66}" height="{y + 12}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#1c2430">'
    file.write_text("\n".join([start, f'<rect {size} rx="6" fill="#fff"/>', *shapes, "</svg>\n"]))
