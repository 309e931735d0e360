"""A run's reports, as a table, for TensorBoard and as a picture."""

import csv
import io
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from knockout_env.util import write_atomically

from .files import CURVE_FILE, PROGRESS_FILE
from .plotting import EXACT, Curve, picture_of
from .settings import Settings

Rows = list[Any]  # reports, read here by column


class MetricsLog:
    """It touches the folder only once there is something to write."""

    def __init__(self, out: Path, settings: Settings, reports_before: int) -> None:
        self._out = out
        self._settings = settings
        self._board: SummaryWriter | None = None
        self._on_board = reports_before
        self._in_picture = reports_before
        self._in_table = 0
        self._columns: list[str] = []
        self._table_bytes = 0

    def write(self, reports: Rows) -> None:
        """Publish the reports that are new."""
        self._add_to_board(reports)
        self._try_to_update(PROGRESS_FILE, self._add_to_table, reports)
        # Drawing costs more as the run goes on, so it is done ever less often.
        if len(reports) - self._in_picture >= max(10, len(reports) // 10):
            self._try_to_update(CURVE_FILE, self._draw, reports)

    def close(self, reports: Rows) -> None:
        if self._board:
            self._board.close()
            self._try_to_update(CURVE_FILE, self._draw, reports)

    def _try_to_update(self, name: str, update: Callable[[Path, Rows], None], rows: Rows) -> None:
        """Windows locks a file that is open in a spreadsheet. A later report will catch up."""
        try:
            if rows:
                update(self._out / name, rows)
        except OSError as error:
            logging.getLogger("knockout_train").warning("%s was not updated: %s", name, error)

    def _add_to_board(self, reports: Rows) -> None:
        if not self._board:
            # What was logged after the checkpoint did not happen, as far as a resumed run goes.
            lost_from = reports[self._on_board - 1]["steps"] + 1 if self._on_board else None
            self._board = SummaryWriter(str(self._out / "tensorboard"), purge_step=lost_from)
        for report in reports[self._on_board :]:
            for name, value in report.items():
                self._board.add_scalar(name, value, report["steps"])
        self._board.flush()
        self._on_board = len(reports)

    def _add_to_table(self, path: Path, reports: Rows) -> None:
        """It is written anew only for a new column, or if it is not as we left it."""
        new = reports[self._in_table :]
        columns = list(dict.fromkeys([*self._columns, *(name for row in new for name in row)]))
        is_as_left = path.exists() and path.stat().st_size == self._table_bytes
        text = io.StringIO()
        writer = csv.DictWriter(text, columns)
        if is_as_left and columns == self._columns:
            writer.writerows(new)
            with path.open("ab") as file:
                file.write(text.getvalue().encode())
        else:
            writer.writeheader()
            writer.writerows(reports)
            write_atomically(path, text.getvalue())
        self._columns = columns
        self._in_table = len(reports)
        self._table_bytes = path.stat().st_size

    def _draw(self, path: Path, reports: Rows) -> None:
        columns = ["win_rate", *(name for name in EXACT if name in reports[-1])]
        curve = Curve(self._out, self._settings.as_given(), reports)
        write_atomically(path, picture_of([curve], "steps", columns, "png"))
        self._in_picture = len(reports)
