"""A mixture must play as if one member had been drawn at the start, and say so truthfully."""

import numpy as np
import pytest
from helpers import ROOT, midgame, play, python, start

import knockout_env as ko
from knockout_agents import Bot, GreedyAgent, Mixture, RandomAgent, evaluate
from knockout_agents.exact import exploitability


def rng():
    return np.random.default_rng(0)


class Lowest:
    def act(self, view, rng):
        return view.action_mask().argmax(axis=1)

    def probabilities(self, view):
        return np.eye(view.rules.num_actions)[self.act(view, None)]


class Highest(Lowest):
    def act(self, view, rng):
        return view.rules.num_actions - 1 - view.action_mask()[:, ::-1].argmax(axis=1)


class DrawsInVain:
    def act(self, view, rng):
        rng.random(len(view))
        return Highest().act(view, rng)


def members_seen(mixture, games=1500):
    """(games, seats, rounds, 2): whether a seat made a choice like Lowest's, and like Highest's."""
    batch, drawn = ko.Batch(games, 3, seed=0, hand_size=5, dogs_life=True), rng()
    seen = np.zeros((games, 3, 5, 2), bool)
    while not batch.done.all():
        view = batch.view()
        actions, chose = mixture.act(view, drawn), view.action_mask().sum(axis=1) > 1
        high = (actions != Lowest().act(view, None)).astype(int)
        seen[chose, view.seat[chose], view.round[chose] - 1, high[chose]] = True
        batch.step(actions)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("second", [Highest, DrawsInVain])
@pytest.mark.parametrize("per", ["game", "round"])
def test_one_member_is_drawn_for_each_seat_by_the_weights(per, second):
    mixture = Mixture([Lowest(), second()], [3, 1], per)
    seen = members_seen(mixture)
    assert not seen.all(axis=3).any()
    assert seen.any(axis=2).all(axis=2).any() == (per == "round")
    high = seen[:, :, 0, 1]
    assert high.sum() / seen[:, :, 0].sum() == pytest.approx(0.25, abs=0.025)
    assert abs(np.corrcoef(high[:, 0], high[:, 1])[0, 1]) < 0.08
    assert hasattr(mixture, "probabilities") == (second is Highest)


def test_probabilities_weigh_each_member_by_its_chance_to_have_played_so_far():
    mixture, env = Mixture([Lowest(), "random"]), start(["AC KD QH", "2C 3D 4H"])
    moves = [ko.Move(card).id for card in ("AC", "KD", "QH")]
    assert mixture.probabilities(env.view())[0, moves] == pytest.approx([2 / 3, 1 / 6, 1 / 6])
    # Lowest is now three times as likely as random.
    after = play(env, "AC 2C").view()
    assert mixture.probabilities(after)[0, moves] == pytest.approx([0, 7 / 8, 1 / 8])


def test_a_bot_among_the_members_is_asked_only_for_its_own_moves():
    class Last(Bot):
        def choose(self, turn):
            asked.append(turn.seat)
            return turn.legal[-1]

    asked = []
    mixture = Mixture([Lowest(), Last()], [3, 1])
    mixture.prepare(ko.Rules())
    view = midgame(400, 9).view()
    chosen = mixture.act(view, rng())
    assert len(asked) == np.count_nonzero(chosen != Lowest().act(view, None)) > 0


def test_after_a_move_that_no_member_makes_the_weights_stand():
    view = play(start(["AC KD QH", "2C 3D 4H"]), "KD 3D").view()
    found = Mixture([Lowest(), Highest(), "random"], [3, 1, 0]).probabilities(view)
    assert found[0, [ko.Move("AC").id, ko.Move("QH").id]] == pytest.approx([0.75, 0.25])


@pytest.mark.slow
def test_a_mixture_wins_the_weighted_mean_of_what_its_members_win():
    def rate(agent):
        return evaluate(agent, "greedy", games=20_000, num_players=2, hand_size=4)["win_rate"]

    mean = 0.3 * rate("heuristic") + 0.7 * rate("random")
    assert rate(Mixture(["heuristic", "random"], [0.3, 0.7])) == pytest.approx(mean, abs=0.012)


class RarelyDraws(GreedyAgent):
    def act(self, view, rng):
        held = view.hand[:, [ko.Move("AS").id, ko.Move("KH").id]].all(axis=1)
        if (held & view.turned_up[:, ko.Move("KC").id] & (view.seat == 1)).any():
            rng.random()
        return super().act(view, rng)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("members", "per", "caveat"),
    [
        (["greedy", "random"], "round", None),
        (["greedy", "greedy"], "game", None),
        (["greedy", "random"], "game", "earlier rounds"),
        ([Lowest(), Highest()], "game", "earlier rounds"),
        (["greedy", DrawsInVain()], "round", "randomness"),
        (["heuristic", RarelyDraws()], "round", "randomness"),
        ([Mixture(["greedy", DrawsInVain()]), "greedy"], "round", "randomness"),
    ],
)
def test_exact_is_claimed_only_where_it_is_true(members, per, caveat):
    found = exploitability(Mixture(members, per=per), ko.Rules(2, 2, ranks=2))
    assert found["exact"] == (caveat is None)
    assert caveat is None or caveat in found["caveat"]


def test_it_prepares_and_closes_its_members_and_is_only_as_quick_as_they_are():
    class Keeper(Lowest):
        def prepare(self, rules):
            calls.append(rules.num_players)

        def close(self):
            calls.append("closed")

    calls, mixture = [], Mixture([Keeper(), "greedy"])
    mixture.prepare(ko.Rules(3))
    mixture.close()
    assert calls == [3, "closed"]
    assert (mixture.speed, Mixture([RandomAgent(), "greedy"]).speed) == (None, "batched")


def test_it_answers_for_finished_games_and_seats_that_are_not_on_turn():
    mixture, batch = Mixture(np.array(["greedy", "random"]), np.float32([1, 2])), midgame(50, 75)
    for view in (batch.view(), batch.view(seat=1), batch.view()[:0]):
        assert mixture.act(view, rng()).shape == (len(view),)
        assert mixture.probabilities(view).sum(axis=1) == pytest.approx(view.action_mask().max(1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["greedy"], "a list of one or more"),
        ([[]], "a list of one or more"),
        ([["gredy"]], "did you mean"),
        ([["greedy", "random"], [1]], "weights must be 2 numbers"),
        ([["greedy", "random"], [2, -1]], "none negative"),
        ([["greedy", "random"], [0, 0]], "not all 0"),
        ([["greedy", "random"], [1, np.nan]], "weights must"),
        ([["greedy", "random"], {"greedy": 1}], "weights must"),
        ([["greedy"], None, "move"], "per must be"),
    ],
)
def test_wrong_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Mixture(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize(("players", "steps", "below"), [(2, 4, 0.5), (3, 2, 2)])
def test_the_psro_example_brings_exploitability_down(players, steps, below):
    flags = "--players", players, "--hand-size", 2, "--steps", steps
    lines = python(ROOT / "examples" / "psro.py", *flags).stdout.splitlines()
    first, last = (float(lines[n].split()[-2]) for n in (0, -1))
    assert last < below < 7 < first
