import json
import pickle
import signal
import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, knockout

import knockout_env as ko
from knockout_env.formats.dataset import BLOCK

KEYS = [
    "observation",
    "action_mask",
    "action",
    "reward",
    "next_observation",
    "done",
    "game",
    "seat",
]


def everything(dataset, size=1000, **options):
    batches = list(dataset.batches(size, **options))
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def transitions_in_the_env(record, **options):
    """By PettingZoo's own bookkeeping, in the order of play."""
    env = ko.env_from_record(record, 0, terminate="on_knockout", **options)
    history = ko.env_from_record(record).view().history[0]
    actions, pending, found = iter(history.tolist()), {}, []
    for agent in env.agent_iter():
        seen, paid, terminated, _, _ = env.last()
        pending.get(agent, {}).update(
            reward=np.float32(paid),
            done=terminated,
            next_observation=seen["observation"],
            next_action_mask=seen["action_mask"],
        )
        action = None if terminated else next(actions)
        if not terminated:
            pending[agent] = seen | {"action": action, "seat": int(agent[-1])}
            found.append(pending[agent])
        env.step(action)
    return found


@pytest.mark.parametrize(
    ("encoding", "reward", "rules"),
    [
        ("flat", "win", {}),
        ("flat", "tricks", {"num_players": 7, "dogs_life": True}),
        ("moves", "rank", {"num_players": 5, "dogs_life": True, "lead": "dealer_left"}),
        ("history", "win", {"num_players": 3, "ranks": 4}),
    ],
)
def test_transitions_are_what_each_seat_got_from_the_env(encoding, reward, rules):
    dataset = ko.record("random", "games.kod", games=8, **rules)
    options = {"encoding": encoding, "reward": reward}
    streamed = everything(dataset, 50, shuffle=False, next_action_mask=True, **options)
    expected = [
        step | {"game": game}
        for game, record in enumerate(dataset)
        for step in transitions_in_the_env(record, **options)
    ]
    assert dataset.moves == len(expected)
    for key, column in streamed.items():
        assert np.array_equal(column, [step[key] for step in expected]), key


@pytest.mark.slow
def test_every_move_comes_once_in_full_batches_shuffled_by_the_seed():
    dataset = ko.record("random", "games.kod", games=BLOCK + 50, num_players=2, hand_size=2)
    *full, rest = dataset.batches(999, seed=1)
    assert list(rest) == KEYS
    assert {len(column) for batch in full for column in batch.values()} == {999}

    def rows(**options):
        columns = everything(dataset, **options).values()
        return [row.tobytes() for row in np.column_stack([c.astype(np.int16) for c in columns])]

    plain, shuffled = rows(shuffle=False), rows(seed=1)
    assert sorted(shuffled) == sorted(plain)
    assert shuffled == rows(seed=1, size=77) != rows(seed=2)
    games = everything(dataset, seed=1)["game"]
    assert set(games) == set(range(len(dataset)))
    assert (games[1:] == games[:-1]).mean() < 0.01


def test_the_games_are_the_agents_own_and_each_has_its_own_deal():
    games, greedy = BLOCK + 3, ko.load_agent("greedy")
    dataset = ko.record(greedy, "games.kod", games=games, seed=5)
    batch = ko.Batch(games, seed=5)
    while not batch.done.all():
        batch.step(greedy.act(batch.view(), None))
    assert len(set(batch.seeds)) == len(dataset) == games
    chosen = [0, BLOCK - 1, BLOCK, -1]
    copies = ko.Batch.from_records([pickle.loads(pickle.dumps(dataset))[n] for n in chosen])
    assert (copies.seeds == batch.seeds[chosen]).all()
    assert (copies.view().history == batch.view(chosen).history).all()
    assert Path("games.kod").stat().st_size < 70 * games
    with pytest.raises(IndexError, match="no game"):
        dataset[games]


def test_an_agent_with_opponents_has_seat_0():
    dataset = ko.record("greedy", "games.kod", games=300, num_players=2, against="random")
    assert dataset.agents == ["greedy", "random"]
    seen = everything(dataset)
    assert (seen["reward"][seen["seat"] == 0] == 1).sum() / 300 == pytest.approx(0.847, abs=0.06)


def test_a_dataset_of_format_1_still_opens():
    dataset = ko.Dataset(SAMPLES / "dataset-1.kod")
    assert (len(dataset), dataset.rules) == (20, ko.Rules(3, dogs_life=True))
    assert zlib.crc32(json.dumps(dataset[:]).encode()) == 3465915553


@pytest.mark.slow
def test_any_cut_or_changed_byte_gives_a_message_or_the_same_games():
    sound = everything(ko.record("random", "games.kod", games=3, hand_size=2), seed=0)
    data = Path("games.kod").read_bytes()
    for n in range(len(data)):
        Path("cut.kod").write_bytes(data[:n])
        with pytest.raises(ValueError, match=r"cut.kod: it is (damaged|not a dataset)"):
            ko.Dataset("cut.kod")
        Path("bad.kod").write_bytes(data[:n] + bytes([data[n] ^ 1 << n % 8]) + data[n + 1 :])
        try:
            outcome = everything(ko.Dataset("bad.kod"), seed=0)["observation"].tobytes()
        except ValueError as error:
            outcome = "bad.kod: it is " in str(error)
        assert outcome in (True, sound["observation"].tobytes())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "knockout-dataset/2"}, "newer than this release"),
        ({"env": "KnockoutWhist-v1"}, "its env"),
        ({"rules": 4}, "not complete"),
        ({"games": 21}, "damaged"),
        ({"games": 19}, "damaged"),
        ({"games": BLOCK + 20}, "damaged"),
        ({"moves": 10**6}, "disagrees with its blocks"),
        ({"agents": 3}, "disagrees with its blocks"),
        ({"seed": 1}, "damaged.* cannot play"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(changes, cause):
    with zipfile.ZipFile(SAMPLES / "dataset-1.kod") as old, zipfile.ZipFile("x.kod", "w") as new:
        new.writestr("0", old.read("0"))
        new.writestr("header.json", json.dumps(json.loads(old.read("header.json")) | changes))
    for read in (everything, list):
        with pytest.raises(ValueError, match=cause):
            read(ko.Dataset("x.kod"))


def test_a_file_that_changes_under_a_dataset_is_not_mixed_in():
    dataset = ko.record("random", "games.kod", games=2)
    with pytest.raises(ValueError, match="already exists"):
        ko.record("random", "games.kod", games=2)
    ko.record("greedy", "games.kod", games=2, overwrite=True)
    with pytest.raises(ValueError, match="replaced"):
        dataset[0]


def test_ctrl_c_keeps_the_finished_blocks_and_a_fault_leaves_no_file():
    def interrupt(played, games):
        if played > BLOCK:
            raise KeyboardInterrupt

    kept = ko.record("random", "games.kod", games=10**6, hand_size=2, progress=interrupt)
    assert set(everything(kept)["game"]) == set(range(BLOCK))

    class Cheat:
        def act(self, view, rng):
            return np.full(len(view), 55)

    with pytest.raises(ValueError, match=r"Cheat made an illegal move: .*cannot name spades"):
        ko.record(Cheat(), "cheat.kod")
    assert [path.name for path in Path().iterdir()] == ["games.kod"]


def test_a_header_that_leaves_out_a_block_is_refused():
    ko.record("random", "games.kod", games=2 * BLOCK, num_players=2, hand_size=1)
    with zipfile.ZipFile("games.kod") as old, zipfile.ZipFile("x.kod", "w") as new:
        new.writestr("0", old.read("0")), new.writestr("1", old.read("1"))
        header = json.loads(old.read("header.json")) | {"games": BLOCK, "moves": 2 * BLOCK}
        new.writestr("header.json", json.dumps(header))
    with pytest.raises(ValueError, match="disagrees with its blocks"):
        ko.Dataset("x.kod")


@pytest.mark.parametrize(("speed", "kept"), [("batched", BLOCK), (None, 8)])
@pytest.mark.parametrize("stop", ["raise", "hang up"])
def test_a_fault_or_a_closed_terminal_keeps_the_finished_games(stop, speed, kept):
    class Tiring:
        moves = 0

        def act(self, view, rng):
            self.moves += len(view) > 2  # the clock first tries it on a game or two
            if self.moves == 3:  # a game of one card has two
                1 / 0 if stop == "raise" else signal.raise_signal(signal.SIGHUP)
            return view.action_mask().argmax(axis=1)

    Tiring.speed = speed
    recording = partial(ko.record, Tiring(), "games.kod", games=10**5, num_players=2, hand_size=1)
    if stop == "raise":
        with pytest.raises(ValueError, match=rf"(?s)ZeroDivisionError.* {kept:,} games before"):
            recording()
    else:
        before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
        recording()
        signal.signal(signal.SIGHUP, before)
    assert len(ko.Dataset("games.kod")) == kept


@pytest.mark.slow
def test_the_command_writes_what_the_function_does_and_replay_reads_it():
    flags = ["--players", 3, "--ranks", 5, "--games", 9, "--seed", 2, "--against", "greedy"]
    printed = json.loads(knockout("record", "random", "--out", "a.kod", *flags, "--json").stdout)
    same = ko.record("random", "b.kod", games=9, num_players=3, ranks=5, seed=2, against="greedy")
    assert Path("a.kod").read_bytes() == Path("b.kod").read_bytes()
    assert (printed["games"], printed["moves"]) == (9, same.moves)
    told = knockout("replay", "a.kod", "--game", 4).stdout
    assert f"player_{same[3]['winner']} took every trick" in told
    assert "game 4 of 9" in told
