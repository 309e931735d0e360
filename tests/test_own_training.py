"""Training on one's own terms: encodings, rewards, seats, teams, opponents and curves."""

import csv
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from helpers import midgame
from torch import nn
from typer.testing import CliRunner

import knockout_env as ko
from knockout_agents import Mixture, PolicyAgent, evaluate, rollout
from knockout_agents.policy.weights import load_arrays
from knockout_cli import app
from knockout_train import TorchAgent, WhistVecEnv, collect, train
from knockout_train.networks.mlp import Mlp
from knockout_train.runs.inputs import Inputs
from knockout_train.runs.process_group import ProcessGroup
from knockout_train.runs.settings_checks import settings_from
from knockout_train.selfplay.vine import Vine

TINY = {"games": 16, "minibatches": 2, "report_games": 8, "players": 3, "hand_size": 3}


class Flat:
    def space(self, rules):
        return ko.ENCODINGS["flat"].space(rules)

    def encode(self, view):
        return view.observe()


class Hand:
    def space(self, rules):
        return Box(0, 1, (4, 13), np.float32)

    def encode(self, view):
        return view.hand.reshape(-1, 4, 13)


def tricks(events):
    return events.tricks


def lowest(observations):
    return torch.arange(56.0).expand(len(observations), 56) * -1000


class Lowest:
    def __init__(self):
        self.seats = set()

    def act(self, view, rng):
        self.seats |= set(view.seat.tolist())
        return view.action_mask().argmax(axis=1)


def collected(policy=lowest, reward="win", games=40, players=3, **options):
    batch = ko.Batch(games, players, seed=0, reward=reward, autoreset=True)
    return collect(policy, batch, np.random.default_rng(0), **options)


def still_to_come(positions):
    """(games, players): all that the batch pays from here on, when the lowest action is made."""
    batch, total, over = positions.copy(), 0, np.zeros(len(positions), bool)
    while not over.all():
        rewards, done = batch.step(batch.action_mask().argmax(axis=1), ~over)
        total, over = total + rewards, over | done
    return total


def returns_of(played):
    return played.advantages(torch.zeros(len(played)), gae_lambda=1).numpy()


def test_a_copy_of_an_encoding_and_of_a_reward_gives_the_same_numbers():
    network = nn.Linear(616, 56)
    ours, theirs = collected(network, "tricks"), collected(network, tricks, encoding=Flat())
    for column in ("observation", "action", "reward", "done"):
        assert getattr(ours, column).equal(getattr(theirs, column))
    view = midgame(steps=9).view()
    assert (
        TorchAgent(network, Flat()).act(view, None) == TorchAgent(network).act(view, None)
    ).all()

    both = [
        WhistVecEnv(4, seed=0, **terms)
        for terms in ({"reward": "tricks"}, {"reward": tricks, "encoding": Flat()})
    ]
    assert (both[0].reset() == both[1].reset()).all()
    for _ in range(40):
        ours, theirs = (envs.step(envs.action_masks().argmax(axis=1))[:3] for envs in both)
        assert all(map(np.array_equal, ours, theirs))


@pytest.mark.parametrize("reward", ["tricks", "rank", lambda events: 0.1 + events.won])
def test_a_seats_rewards_add_up_to_what_the_batch_pays_it(reward):
    played = collected(reward=reward)
    rows, first = np.arange(len(played)), played.done.roll(1).numpy()
    later = still_to_come(played.positions)[rows, played.seat]
    whole = still_to_come(ko.Batch(40, 3, seed=0, reward=reward))[played.game, played.seat]
    assert returns_of(played) == pytest.approx(np.where(first, whole, later), abs=1e-4)
    assert played.done.sum() == 40 * 3


@pytest.mark.parametrize("seat", [0, 2, None])
def test_the_learner_sits_anywhere_with_its_line_up_after_it(seat):
    line_up = [Lowest(), Lowest()]
    played = collected(against=line_up, seat=seat)
    if seat is None:
        assert set(played.seat.tolist()) == {0, 1, 2}
        assert len(set(zip(played.game.tolist(), played.seat.tolist(), strict=True))) == 40
    else:
        assert set(played.seat.tolist()) == {seat}
        assert [one.seats for one in line_up] == [{(seat + 1) % 3}, {(seat + 2) % 3}]


@pytest.mark.parametrize("reward", ["win", "rank"])
@pytest.mark.parametrize("against", [None, Lowest()])
def test_a_team_is_paid_for_all_its_places_even_once_the_learner_is_out(reward, against):
    seating = {"against": against, "seat": None} if against else {}
    played = collected(reward=reward, players=4, team=[0, 1], **seating)
    rows, seat = np.arange(len(played)), played.seat.numpy()
    if reward == "win":
        due = rollout(played.positions, Lowest(), np.random.default_rng(0))
    else:
        due = still_to_come(played.positions)
    assert returns_of(played) == pytest.approx(
        due[rows, seat] + due[rows, (seat + 1) % 4], abs=1e-5
    )


class Informed(nn.Module):
    """Its first parameter is for the observations, whatever that is called."""

    def __init__(self):
        super().__init__()
        self.seats, self.weight = set(), nn.Parameter(torch.zeros(56))

    def forward(self, state, *, seat, action_mask):
        hand = ko.ENCODINGS["flat"].split(state)["hand"] == 1
        assert (hand | ~action_mask[:, :52]).all()
        assert seat.shape == (len(state),)
        self.seats |= set(seat.tolist())
        return self.weight * action_mask


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["selfplay", "mmd", "vine", "rollout"])
def test_a_network_that_asks_is_given_the_mask_and_the_seat(algo):
    collected(network := Informed(), against="random", seat=1)
    assert network.seats == {1}
    train("run", algo=algo, network=network, steps=1, **TINY)
    assert network.weight.any()


def test_a_forks_difference_is_what_its_two_moves_go_on_to_earn():
    given = {"algo": "vine", "reward": "tricks", "players": 3, "hand_size": 4}
    inputs = Inputs(encoding="clues", reward="tricks")
    vine = Vine(settings_from(given, Vine.Settings), inputs, ProcessGroup())
    batch = ko.Batch(20, 3, seed=0, hand_size=4, reward="tricks")
    games = vine.forked(batch, vine.second_moves)
    positions, made, _, result = games._play_games(batch, vine.second_moves)
    assert result.max() > 2
    assert result == pytest.approx(games._play_forks(positions, made))


def weights(folder):
    return load_arrays(Path(folder, "policy.safetensors"), "weights")[1]["crc32"]


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["selfplay", "rollout", "maskable-ppo"])
def test_training_on_copies_of_an_encoding_and_a_reward_gives_the_same_weights(algo):
    options = {"algo": algo, "steps": 200, "width": 8} | TINY
    if algo == "maskable-ppo":
        del options["games"], options["minibatches"]
    train("ours", encoding="flat", reward="tricks", **options)
    train("theirs", encoding=Flat(), reward=tricks, **options)
    train("wins", encoding="flat", **options)
    assert weights("ours") == weights("theirs") != weights("wins")
    view = midgame(steps=1, num_players=3, hand_size=3).view()
    moves = PolicyAgent("theirs", encoding=Flat()).act(view, None)
    assert (moves == PolicyAgent("ours").act(view, None)).all()


TERMS = """
import gymnasium, pathlib
pathlib.Path("ran").touch()

class Hand:
    def space(self, rules):
        return gymnasium.spaces.Box(0, 1, (4, 13))
    def encode(self, view):
        return view.hand.reshape(-1, 4, 13)

def shaped(events):
    return 0.1 * events.tricks + events.won
"""


@pytest.mark.slow
def test_the_command_names_an_encoding_and_a_reward_and_no_saved_file_runs_them():
    def knockout_train(flags):
        return CliRunner().invoke(app, ["train", *flags.split()], catch_exceptions=False).output

    Path("mine.py").write_text(TERMS)
    terms = "--encoding mine.py:Hand --reward mine.py:shaped"
    table = "--against random --against greedy --seat any --team 0,2 --hand-size 3"
    said = knockout_train(f"--out run --steps 1 --games 16 --report-games 8 {terms} {table}")
    assert "run:encoding=mine.py:Hand --hand-size 3 --players 3" in " ".join(said.split())
    Path("ran").unlink()
    Path("mine.py").write_text(TERMS + "# changed, so that it would run again")
    for flags in ("--resume --out run", "--config run/settings.toml --out other"):
        for half in ("", "--encoding flat", "--reward win")[: 1 if "resume" in flags else 3]:
            with pytest.raises(ValueError, match="never run code"):
                knockout_train(f"{flags} --steps 100 {half}")
    with pytest.raises(ValueError, match="never run code"):
        ko.load_agent("run")
    assert not Path("ran").exists()

    knockout_train(f"--resume --out run --steps 100 {terms}")
    network, view = Mlp(52, 128, 2, 56), midgame(steps=1, hand_size=3).view()
    in_torch = TorchAgent(network, Hand(), path="run").preferences(view, None)
    in_numpy = ko.load_agent("run:encoding=mine.py:Hand").preferences(view, None)
    assert in_numpy == pytest.approx(in_torch, abs=1e-5)


class OnItsHand(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(52, 56))
        self.encoding = Hand()


@pytest.mark.slow
def test_a_network_brings_its_own_encoding_along():
    train("run", network=OnItsHand, steps=1, **TINY)
    assert train("run", network=OnItsHand, resume=True, steps=200)["updates"] > 1
    assert evaluate(TorchAgent(OnItsHand, path="run"), games=4, hand_size=3)["games"] == 4


class Remembering(nn.Module):
    def forward(self, observations, state): ...


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reward": "points"}, "reward must be 'win'"),
        ({"reward": lambda events: events.won[:, 0]}, "must return the shape"),
        ({"reward": lambda events: events.points}, "reward <<lambda>> failed: AttributeError"),
        ({"encoding": "pixels"}, "encoding must be"),
        ({"encoding": type("Empty", (Hand,), {"encode": lambda *_: [0]})}, "must return the shape"),
        ({"seat": 1}, "unless it trains `against`"),
        ({"seat": 3, "against": "random"}, "seat must be from 0 to 2"),
        ({"seat": "all"}, "seat must be a valid integer or 'any'"),
        ({"team": [1]}, "the learner's place"),
        ({"against": ["random"] * 3}, "one opponent, or 2"),
        ({"report_against": "nobody"}, "unknown agent"),
        ({"report_steps": 5, "report_seconds": 1}, "not both"),
        ({"network": Remembering}, "recurrent_learner.py"),
    ],
)
def test_wrong_terms_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        train("run", steps=1, **TINY | settings)


def curve(folder):
    with Path(folder, "progress.csv").open() as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


@pytest.mark.slow
def test_curves_by_steps_line_up_across_seeds_and_repeat_through_stops():
    def stop(report):
        signal.raise_signal(signal.SIGINT)

    options = TINY | {"steps": 700, "report_steps": 200, "report_against": "random", "width": 8}
    options["algo"] = "selfplay"  # its updates are short enough to meet every milestone
    assert train("first", **options)["against"] == "random"
    train("second", seed=1, **options)
    for run in ("first", "second"):
        assert [int(row["milestone"]) for row in curve(run)] == [0, 200, 400, 600, 700]
    last, table = curve("first")[-1], {"num_players": 3, "hand_size": 3, "seed": 2**62 + 700}
    assert float(last["win_rate"]) == evaluate("first", "random", 8, **table)["win_rate"]

    with pytest.raises(KeyboardInterrupt):
        train("again", on_update=stop, **options)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("again", resume=True, on_update=stop)
    train("again", resume=True)
    assert curve("again") == curve("first")


@pytest.mark.slow
def test_the_same_weights_give_the_same_file_however_often_they_were_reported():
    train("first", steps=200, report_seconds=0, **TINY)
    train("second", steps=200, report_steps=10**6, **TINY)
    files = {Path(run, "policy.safetensors").read_bytes() for run in ("first", "second")}
    assert len(files) == 1


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["selfplay", "rollout"])
def test_it_trains_against_a_mixture(algo):
    members = Lowest(), Lowest()
    train("run", algo=algo, against=Mixture(members), seat=None, steps=1, **TINY)
    assert [member.seats for member in members] == [{0, 1, 2}] * 2
