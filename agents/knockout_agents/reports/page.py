"""Draws a layout as one web page, which report.html and blocks.html fill in."""

from itertools import groupby
from pathlib import Path

from knockout_env.render import counted, fill_template

from .blocks import Chart, Estimate, Grid, Label, unfolded
from .layouts import layout_of, notices_of, setting_of
from .results import Results
from .scale import Scale


def as_html(results: Results) -> str:
    layout = layout_of(results)
    blocks = unfolded(block for section in layout.sections for block in section.blocks)
    grids = [block for block in blocks if isinstance(block, Grid)]
    return fill_template(
        Path(__file__).with_name("report.html"),
        results=results,
        setting=setting_of(results),
        notices=notices_of(results),
        layout=layout,
        # The widths at which the grids change their form depend on these.
        wrapping_columns=max((len(grid.columns) for grid in grids if not grid.dense), default=0),
        dense_columns=max((len(grid.columns) for grid in grids if grid.dense), default=0),
        Scale=Scale,
        by_agent=_by_agent,
        counted=counted,
    )


def _by_agent(chart: Chart) -> list[tuple[Label, list[Estimate]]]:
    groups = groupby(chart.rows, lambda row: row.label._replace(detail=""))
    return [(label, list(rows)) for label, rows in groups]
