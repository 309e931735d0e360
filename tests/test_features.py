"""Each number of `moves` and `clues` is where the manual puts it, and is what the manual says."""

import re
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from helpers import ROOT, midgame
from named_features import CALL, KNOCK, Features

import knockout_env as ko
from knockout_env.encodings import clues, moves, tells

PAGE = (ROOT / "docs" / "encodings.md").read_text(encoding="utf-8")
WHOLE_LAYOUT = [
    (part, int(start), block.replace("-", "_"), int(copies), int(size))
    for part, start, block, copies, size in re.findall(
        r"^\| `(\w+)` \| (\d+) \| \[.*\]\(#(.*)\) \| (\d+) \| (\d+) \|$", PAGE, re.M
    )
]
LAYOUT = [row for row in WHOLE_LAYOUT if not row[2].endswith("tells")]  # test_tells.py has those
NAMES = {
    title.lower().replace(" ", "_"): dict(re.findall(r"^\| (\d+) \| `(\w+)`", rows, re.M))
    for title, rows in re.findall(r"^### (.*)\n([^#]*)", PAGE, re.M)
}
TABLES = [
    {"num_players": 2},
    {"num_players": 3, "ranks": 6},
    {"num_players": 4, "lead": "dealer_left"},
    {"num_players": 7, "dogs_life": True},
]


def copies_of(block, features, action):
    """The block's features for each thing that it describes, in the situation or for one move."""
    suits = features.suits_in_order()
    if action is not None:
        suits = [] if action == KNOCK else [action // 13 if action < CALL else action - CALL]
    subjects = {
        "table": [()],
        "suit": [(suit,) for suit in suits],
        "rival": [(seat,) for seat in features.rivals],
        "card": [(action,)],
        "void": [(seat, suit) for suit in suits for seat in features.rivals],
    }
    return [getattr(features, block)(*one) for one in subjects[block.removesuffix("_clues")]]


def as_the_manual_lays_it_out(part, features, action=None):
    numbers = []
    for _, start, block, copies, size in (row for row in LAYOUT if row[0] == part):
        assert start == len(numbers)
        found, names = copies_of(block, features, action), NAMES[block]
        assert len(names) == size
        for one in found + [{}] * (copies - len(found)):
            assert set(one) <= set(names.values())
            numbers += [one.get(names[str(index)], 0) for index in range(size)]
    return numbers


@cache
def positions():
    batches = [midgame(4, steps, steps, **table) for table in TABLES for steps in range(0, 90, 5)]
    views = [batch[~batch.done].view() for batch in batches if not batch.done.all()]
    return [view[game] for view in views for game in range(len(view))]


@pytest.mark.slow
def test_every_number_is_the_feature_that_the_manual_names():
    for view in positions():
        features, actions = Features(view), np.flatnonzero(view.action_mask()[0]).tolist()
        expected = {
            "situation": as_the_manual_lays_it_out("situation", features),
            "moves": [as_the_manual_lays_it_out("moves", features, action) for action in actions],
        }
        short, full = (ko.ENCODINGS[e].split(view.encode(e)[0]) for e in ("moves", "clues"))
        np.testing.assert_allclose(full["situation"], expected["situation"], atol=1e-5)
        np.testing.assert_allclose(full["moves"][: len(actions)], expected["moves"], atol=1e-5)
        assert (short["situation"] == full["situation"][:152]).all()
        assert (short["moves"] == full["moves"][:, :32]).all()


@pytest.mark.parametrize("block", ["table", "suit", "rival", "card"])
def test_the_code_names_its_columns_as_the_manual_does(block):
    assert getattr(moves, block.upper())._fields == tuple(NAMES[block].values())
    assert getattr(clues, block.upper())._fields == tuple(NAMES[f"{block}_clues"].values())
    assert getattr(tells, block.upper())._fields == tuple(NAMES[f"{block}_tells"].values())


def test_the_manual_lays_out_tells_as_the_code_does():
    starts = [start for _, start, block, *_ in WHOLE_LAYOUT if block.endswith("tells")]
    ends = {part: start + copies * size for part, start, _, copies, size in WHOLE_LAYOUT}
    in_situation = [tells.TABLE_AT, tells.SUITS_AT, tells.RIVALS_AT]
    assert starts == [*in_situation, tells.CARD_AT, tells.OWN_SUIT_AT]
    assert ends == {"situation": tells.SITUATION, "moves": tells.MOVE}


@pytest.mark.slow
def test_those_positions_tell_every_feature_from_the_others_and_from_zero():
    columns = defaultdict(list)
    for view in positions():
        parts = ko.ENCODINGS["clues"].split(view.encode("clues")[0])
        for part, start, block, copies, size in LAYOUT:
            columns[block].append(parts[part][..., start : start + copies * size].reshape(-1, size))
    for block, rows in columns.items():
        features = np.concatenate(rows).T
        assert features.any(axis=1).all(), block
        assert len(np.unique(features, axis=0)) == len(features), block
