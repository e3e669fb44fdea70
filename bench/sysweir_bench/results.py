# SPDX-License-Identifier: MIT
"""What a benchmark returns, for one architecture."""

from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    #: The first is plotted.
    columns: list[str]
    rows: dict[str, list[float]]
    decimals: int = 1
    notes: list[str] = field(default_factory=list)


@dataclass
class Goal:
    what: str
    measured: float
    limit: float
    is_floor: bool = False

    def is_met(self) -> bool:
        return self.measured >= self.limit if self.is_floor else self.measured <= self.limit


@dataclass
class Results:
    tables: dict[str, Table]
    goals: list[Goal] = field(default_factory=list)


def percent_more(cost: float, baseline: float) -> float:
    return 100 * (cost / baseline - 1)
