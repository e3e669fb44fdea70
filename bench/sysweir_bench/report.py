# SPDX-License-Identifier: MIT
"""Results of all architectures side by side: as text, as JSON and as plots."""

import json
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure

from .results import Goal, Results, Table

Measured = dict[str, Results]


def _tables(measured: Measured) -> dict[str, dict[str, Table]]:
    """By name, then by architecture."""
    tables: dict[str, dict[str, Table]] = {}
    for arch, results in measured.items():
        for name, table in results.tables.items():
            tables.setdefault(name, {})[arch] = table
    return tables


def _row_names(by_arch: dict[str, Table]) -> list[str]:
    """In the order of the table that has the most."""
    longest_first = sorted(by_arch.values(), key=lambda table: -len(table.rows))
    return list(dict.fromkeys(row for table in longest_first for row in table.rows))


def _markdown(title: str, heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return f"{title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _table_text(by_arch: dict[str, Table]) -> str:
    first = next(iter(by_arch.values()))

    def cell(row: str, column: int) -> str:
        return " / ".join(
            f"{table.rows[row][column]:z,.{table.decimals}f}" if row in table.rows else "-"
            for table in by_arch.values()
        )

    columns = range(len(first.columns))
    rows = [[row, *(cell(row, column) for column in columns)] for row in _row_names(by_arch)]
    notes = "".join(f"\n{note}\n" for table in by_arch.values() for note in table.notes)
    return _markdown(f"{first.title} ({' / '.join(by_arch)})", ["", *first.columns], rows) + notes


def _goals_text(measured: Measured) -> str:
    goals: dict[str, dict[str, Goal]] = {}
    for arch, results in sorted(measured.items(), key=lambda item: -len(item[1].goals)):
        for goal in results.goals:
            goals.setdefault(goal.what, {})[arch] = goal
    rows = []
    for what, by_arch in goals.items():
        first = next(iter(by_arch.values()))
        figures = [f"{by_arch[arch].measured:.3g}" if arch in by_arch else "-" for arch in measured]
        verdict = "met" if all(goal.is_met() for goal in by_arch.values()) else "MISSED"
        limit = f"{'at least' if first.is_floor else 'at most'} {first.limit:g}"
        rows.append([what, *figures, limit, verdict])
    return _markdown("Goals", ["", *measured, "goal", ""], rows)


def as_text(measured: Measured) -> str:
    return "\n".join([*map(_table_text, _tables(measured).values()), _goals_text(measured)])


def _plot(by_arch: dict[str, Table], path: Path) -> None:
    first, names = next(iter(by_arch.values())), _row_names(by_arch)
    figure = Figure(figsize=(9, 1.6 + 0.22 * len(names) * len(by_arch)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(by_arch)
    for number, (arch, table) in enumerate(by_arch.items()):
        places = [names.index(row) - 0.4 + (number + 0.5) * height for row in table.rows]
        bars = axes.barh(places, [values[0] for values in table.rows.values()], height, label=arch)
        axes.bar_label(bars, fmt=f"%.{table.decimals}f", padding=2, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel(first.columns[0])
    figure.suptitle(first.title)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path)


def write(measured: Measured, directory: Path) -> None:
    by_arch = {arch: asdict(results) for arch, results in measured.items()}
    (directory / "results.json").write_text(json.dumps({"version": 1, **by_arch}, indent=1) + "\n")
    (directory / "results.md").write_text(as_text(measured))
    for name, tables in _tables(measured).items():
        _plot(tables, directory / f"{name}.svg")
