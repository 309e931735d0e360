"""A run under way: its budget, its scores and when it saves."""

import logging
from collections.abc import Callable
from pathlib import Path

from knockout_agents import evaluate, exploit
from knockout_agents.policy import save_arrays, sketch_of
from knockout_env.agent import guarded
from knockout_env.util import deferred, interruptible, listed, stop_requested, working_time

from ..networks.agent import TorchAgent
from .checkpoint import Checkpoint, checkpoint_of, restore
from .exporting import export
from .files import CHECKPOINT_FILE, SETTINGS_FILE
from .inputs import Inputs
from .learner import Learner
from .metrics_log import MetricsLog
from .process_group import ProcessGroup
from .report import Report
from .resuming import changes
from .settings_file import read_settings, write_settings
from .updating import Update, check_processes_agree, one_update

REPORT_SEEDS = 2**62  # far from the seeds that people choose to score with
FEW_UPDATES = 5

Progress = Callable[[Report], object]

log = logging.getLogger("knockout_train")


class Run:
    """The history has a row for each report. A checkpoint between two adds one with no score."""

    def __init__(
        self,
        out: Path,
        learner: Learner,
        inputs: Inputs,
        group: ProcessGroup,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._out = out
        self._learner = learner
        self._settings = learner.settings
        self._inputs = inputs
        self._group = group
        self._against = listed(self._settings.report_against, "and")

        self._history = checkpoint.history if checkpoint else []
        last = self._history[-1] if checkpoint else Report(updates=0, steps=0, moves=0, seconds=0)
        learner.updates = last["updates"]
        learner.steps = last["steps"]
        learner.moves = last.get("moves", 0)
        self._knows_moves = "moves" in last
        self._seconds = last["seconds"]
        self._scoring_seconds = 0.0  # they count towards the next update
        self._figures = last
        self._reports = [row for row in self._history if "win_rate" in row]
        self._shown = len(self._reports)
        self._saved_after = last["updates"]
        self._stopped = False
        self._log = MetricsLog(out, self._settings, len(self._reports))

        if checkpoint:
            failure = f"the checkpoint in {out} does not fit {type(learner).__name__}'s networks"
            guarded(failure, restore, learner, checkpoint.arrays)
            self._sketches = checkpoint.sketches
        elif group.rank == 0:
            self._sketches = {name: sketch_of(one) for name, one in inputs.answers.items()}
        if checkpoint and group.rank == 0:
            self._export()  # a kill may have come between the checkpoint and the weights

    def finish(self, progress: Progress | None, on_update: Progress | None) -> Report:
        """A signal lets the update end and be saved."""
        is_first = self._group.rank == 0
        began_at = self._learner.updates
        try:
            with interruptible(), deferred():
                if is_first:
                    self._catch_up(progress)
                while self._fraction < 1 and not self._stopped:
                    signalled = self._update(check=self._learner.updates == began_at)
                    if is_first:
                        self._account(signalled, progress, on_update)
                    self._stopped = signalled
        except KeyboardInterrupt:
            if not self._stopped:
                raise
        finally:
            self._log.close(self._reports)
        if self._stopped:
            raise KeyboardInterrupt(f"stopped, and saved in {self._out}")
        if is_first and began_at < self._learner.updates < FEW_UPDATES:
            updates = self._learner.updates
            few = "1 update" if updates == 1 else f"{updates} updates"
            log.warning("The budget allowed only %s. Give it a larger one, to learn more.", few)
        return self._described(self._reports[-1] if is_first else self._counts())

    @property
    def _fraction(self) -> float:
        return self._settings.spent(self._learner.steps, self._seconds)

    def _catch_up(self, progress: Progress | None) -> None:
        """Score the untrained network, or the one that a stopped run saved without a score.

        A new run writes nothing until an update has gone well, so a failure leaves the folder free.
        """
        with self._group.turn(self._settings):
            if not self._history:
                self._reports.append(self._counts() | self._scores())
            elif "win_rate" not in self._history[-1] and self._is_due():
                self._report()
        if self._history:
            self._show(progress)
        self._scoring_seconds = 0.0

    def _update(self, check: bool) -> bool:
        """Returns whether a signal has come. All the processes go by the same figures."""
        learner = self._learner
        with self._group.turn(self._settings):
            started = working_time()
            update: Update | Exception
            try:
                update = one_update(learner, 1 - self._fraction, self._group.rank)
            except (ValueError, FloatingPointError) as error:
                update = error
            seconds = working_time() - started + self._scoring_seconds
        self._scoring_seconds = 0.0

        found = self._group.gather((update, seconds, stop_requested()))
        updates, times, signals = zip(*found, strict=True)
        for one in updates:
            if not isinstance(one, Update):
                raise type(one)(f"{one}; {self._what_is_kept()}") from one.__cause__
        if check:
            check_processes_agree(learner, self._group)
        learner.updates += 1
        learner.steps += sum(one.steps for one in updates)
        learner.moves += sum(one.moves for one in updates)
        self._seconds += times[0]
        self._figures = updates[0].figures
        return any(signals)

    def _what_is_kept(self) -> str:
        if self._history:
            return f"the checkpoint in {self._out} is the last good one"
        return "nothing was saved"

    def _account(
        self, signalled: bool, progress: Progress | None, on_update: Progress | None
    ) -> None:
        """Report on an update if it is time to, and tell the caller."""
        with self._group.turn(self._settings):
            if self._is_due() and not stop_requested():
                self._report()
            elif signalled or stop_requested() or not self._history:
                self._save()
        try:
            self._show(progress)
            if on_update and not stop_requested():
                on_update(self._described(self._counts()))
        except BaseException:  # as when its terminal has closed
            if self._saved_after < self._learner.updates:
                self._save()
            raise

    def _show(self, progress: Progress | None) -> None:
        for report in self._reports[self._shown :]:
            self._shown += 1
            if progress:
                progress(self._described(report))

    def _is_due(self) -> bool:
        if not self._reports or self._fraction == 1:
            return True
        last = self._reports[-1]
        if self._settings.report_steps:
            return self._milestone() > last.get("milestone", last["steps"])
        return self._seconds - last["seconds"] >= self._settings.report_seconds

    def _milestone(self) -> int:
        """Updates vary in length, so runs pass the same round number at different steps."""
        steps = self._learner.steps
        if steps >= self._settings.steps > 0:
            return self._settings.steps
        return steps - steps % self._settings.report_steps

    def _counts(self) -> Report:
        counts = Report(updates=self._learner.updates, steps=self._learner.steps)
        if self._knows_moves:
            counts["moves"] = self._learner.moves
        counts["seconds"] = self._seconds
        return counts

    def _described(self, row: Report) -> Report:
        return row | Report(
            fraction=self._settings.spent(row["steps"], row["seconds"]),
            algo=self._settings.algo,
            against=self._against,
            players=self._settings.report_rules.num_players,
        )

    def _report(self) -> None:
        try:
            scores = self._scores()
        except KeyboardInterrupt:
            self._save()
            raise
        self._reports.append(self._counts() | scores | self._figures)
        self._save()

    def _save(self) -> None:
        """Settings, checkpoint and weights are written in that order, as each needs the last."""
        self._history = list(self._reports)
        if not self._reports or self._reports[-1]["updates"] < self._learner.updates:
            self._history.append(self._counts() | self._figures)
        arrays, header = checkpoint_of(self._learner, self._history, self._sketches)
        self._save_settings()
        save_arrays(self._out / CHECKPOINT_FILE, "checkpoint", arrays, header)
        self._saved_after = self._learner.updates
        self._export()
        self._log.write(self._reports)

    def _save_settings(self) -> None:
        path = self._out / SETTINGS_FILE
        values = self._settings.as_given()
        if path.exists():
            values = changes(self._out, read_settings(path), self._settings)
        if values:
            write_settings(path, values)

    def _export(self) -> None:
        export(self._learner, self._out, self._sketches.get("encoding"), self._group.size)

    def _scores(self) -> Report:
        started = working_time()
        settings = self._settings
        rules = vars(settings.report_rules)
        scores = Report(milestone=self._milestone()) if settings.report_steps else Report()
        seed = REPORT_SEEDS + scores.get("milestone", self._learner.updates) % REPORT_SEEDS
        best = TorchAgent(self._learner.policy, self._inputs.encoding)
        against = self._inputs.report_against
        score = evaluate(best, against, settings.report_games, seed=seed, **rules)
        low, high = score["ci95"]
        scores |= Report(win_rate=score["win_rate"], win_rate_low=low, win_rate_high=high)
        self._scoring_seconds = working_time() - started

        if settings.report_exact:
            sampled = TorchAgent(self._learner.policy, self._inputs.encoding, temperature=1)
            scores["exploitability"] = exploit(best, method="exact", **rules)["gain"]
            scores["exploitability_sampled"] = exploit(sampled, method="exact", **rules)["gain"]
        return scores
