"""The scale along which a page draws a chart's dots."""

import math
from statistics import median

from .blocks import Chart, Estimate, with_adjusted

MOST_STEPS = 4  # between the lowest and the highest value, so that the ticks fit a phone
SMALLEST_STEP = 1e-5
FAR = 2  # an outlier's distance from the rest is more than so many times their spread


class Scale:
    def __init__(self, chart: Chart) -> None:
        self._unit = chart.quantity.unit
        rows = list(with_adjusted(chart.rows))
        if chart.without_outliers:
            values = _extent(_without_outliers(rows))
        else:
            values = _extent(rows) + [row.baseline for row in rows]
        self.ticks = round_ticks(min(values), max(values))

    def holds(self, value: float) -> bool:
        slack = 1e-9 * (self.ticks[-1] - self.ticks[0])
        return self.ticks[0] - slack <= value <= self.ticks[-1] + slack

    def place(self, value: float) -> str:
        """How far along it, as a percentage. What lies beyond an end is put at that end."""
        along = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{min(max(along, 0), 1):z.2%}"

    def label(self, tick: float) -> str:
        if self._unit == "percent":
            return f"{100 * tick:zg}%"
        size = 100 * tick if self._unit == "points" else tick
        return f"{size:+g}" if size else "0"


def round_ticks(low: float, high: float) -> list[float]:
    """Round values that span from `low` to `high`."""
    least = max((high - low) / MOST_STEPS, SMALLEST_STEP)
    power = 10 ** math.floor(math.log10(least))
    step = next(n * power for n in (1, 2, 5, 10, 20) if n * power >= least)
    first = math.floor(round(low / step, 9))
    last = max(math.ceil(round(high / step, 9)), first + 1)
    return [n * step for n in range(first, last + 1)]


def _extent(rows: list[Estimate]) -> list[float]:
    return [value for row in rows for value in (row.value, *(row.ci95 or ()))]


def _without_outliers(rows: list[Estimate]) -> list[Estimate]:
    """Outliers are few, and all lie far from the whole of the rest."""
    if len(rows) < 3:
        return rows
    middle = median(row.value for row in rows)
    by_distance = sorted(rows, key=lambda row: abs(row.value - middle))
    for outliers in range(max(len(rows) // 4, 1), 0, -1):
        rest = by_distance[:-outliers]
        low, high = min(_extent(rest)), max(_extent(rest))
        reach = FAR * (high - low)
        if not any(low - reach <= row.value <= high + reach for row in by_distance[-outliers:]):
            return rest
    return rows
