"""How agents finish their games, and how fast they play."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..blocks import Cell, Grid, Label, Section, folded_if
from ..results import Finishes, Match
from ..wording import duration, short_percent

MANY = 12  # with more agents than this, a page must be terse
PLACES = ("1st", "2nd", "3rd", "4th", "5th", "6th", "7th")
ROUNDS = [f"R{number}" for number in range(1, 14)]


class Sample(NamedTuple):
    """An agent's finishes, as shares of so many seats."""

    seats: int
    places: Sequence[float]
    knockout_rounds: Sequence[float]


def pooled(matches: Sequence[Match]) -> dict[str, Sample]:
    """Each agent's, over all its matches."""
    samples = {}
    for name in dict.fromkeys(match["agent"] for match in matches):
        own = [match for match in matches if match["agent"] == name]
        games = [match["games"] for match in own]
        places = np.average([match["places"] for match in own], 0, games)
        rounds = np.average([match["knockout_rounds"] for match in own], 0, games)
        samples[name] = Sample(sum(games), places.tolist(), rounds.tolist())
    return samples


def finish_columns(entry: Finishes) -> dict[str, object]:
    """For the CSV."""
    places = enumerate(entry.get("places", ()), 1)
    rounds = enumerate(entry.get("knockout_rounds", ()), 1)
    columns: dict[str, object] = {f"place_{n}": share for n, share in places}
    return columns | {f"out_in_round_{n}": share for n, share in rounds}


def finish_sections(
    labels: Sequence[Label],
    samples: Mapping[str, Sample],
    ms_per_move: Mapping[str, float],
    title: str = "How they finish",
    with_wins: bool = False,
) -> list[Section]:
    """The means, and for a page the shares behind them. An agent may have only its time."""
    figures: dict[Label, dict[str, str]] = defaultdict(dict)
    for label in labels:
        if sample := samples.get(label.text):
            figures[label] |= wins_and_seats(sample) if with_wins else {}
            figures[label] |= _means(sample)
        if label.text in ms_per_move:
            figures[label]["Time a move"] = duration(ms_per_move[label.text])
    if not figures:
        return []

    def section(name: str, title: str, grid: Grid, guide: str, page_only: bool = False) -> Section:
        blocks = folded_if(len(figures) > MANY, "Every agent", [grid])
        return Section(name, title, blocks, guide, page_only)

    if not samples:
        return [section("speed", "Speed", _by_heading(figures), "")]
    sampled = {label: samples[label.text] for label in labels if label.text in samples}
    places = _shares({label: one.places for label, one in sampled.items()}, PLACES)
    rounds = _shares({label: one.knockout_rounds for label, one in sampled.items()}, ROUNDS)
    about_rounds = "The rest are the games that it won."
    return [
        section("finishes", title, _by_heading(figures), "“Out in round” counts only lost games."),
        section("places", "Places", places, "A deeper colour is a larger share.", page_only=True),
        section("knockouts", "Knocked out in round", rounds, about_rounds, page_only=True),
    ]


def wins_and_seats(sample: Sample) -> dict[str, str]:
    return {"Wins": short_percent(sample.places[0]), "Seats": f"{sample.seats:,}"}


def _means(sample: Sample) -> dict[str, str]:
    ever_lost = any(sample.knockout_rounds)
    return {
        "Mean place": f"{_mean_from_one(sample.places):.2f}",
        "Out in round": f"{_mean_from_one(sample.knockout_rounds):.1f}" if ever_lost else "never",
    }


def _mean_from_one(shares: Sequence[float]) -> float:
    return float(np.average(range(1, len(shares) + 1), weights=shares))


def _by_heading(figures: Mapping[Label, Mapping[str, str]]) -> Grid:
    fullest = max(figures.values(), key=len)
    headings = list(fullest)
    rows = [
        (label, [Cell(texts.get(heading, "")) for heading in headings])
        for label, texts in figures.items()
    ]
    return Grid("Agent", [Label(heading) for heading in headings], rows)


def _shares(shares: Mapping[Label, Sequence[float]], headings: Sequence[str]) -> Grid:
    largest = max(map(max, shares.values())) or 1
    rows = [
        (label, [Cell(short_percent(share), shade=share / largest) for share in own])
        for label, own in shares.items()
    ]
    columns = max(map(len, shares.values()))
    return Grid("Agent", [Label(heading) for heading in headings[:columns]], rows)
