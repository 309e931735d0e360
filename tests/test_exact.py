"""Exact exploitability and the solver, against known answers and a brute-force best response."""

import json
import random
import signal
import zlib

import numpy as np
import pytest
from brute_force import Scripted, brute_force
from helpers import SAMPLES, knockout, midgame, python, start

import knockout_env as ko
from knockout_agents import GreedyAgent, RandomAgent, evaluate, sample_worlds
from knockout_agents.exact import (
    ResponseAgent,
    SolutionAgent,
    check_solvable,
    exploitability,
    nash_conv,
    rounds,
    solve,
)
from knockout_agents.exact.limits import largest_games
from knockout_agents.exact.positions import pasts_of

NO_HURRY = {"minutes": 10_000}  # so that no result depends on the machine's speed


def two_players(ranks, hand_size, lead="caller"):
    return ko.Rules(2, hand_size, lead, ranks=ranks)


@pytest.mark.parametrize(
    ("players", "ranks", "hand_size", "gain"),
    [
        (2, 2, 2, 0.070153061),
        (2, 3, 2, 0.071035640),
        (2, 2, 3, 0.184865160),
        (3, 2, 2, 0.079960317),
        (2, 13, 1, 0),
        (7, 13, 1, 0),
    ],
)
def test_the_known_answers_for_random(players, ranks, hand_size, gain):
    found = exploitability("random", ko.Rules(players, hand_size, ranks=ranks))
    assert found["gain"] == pytest.approx(gain, abs=1e-9)
    assert found["nash_conv"] == pytest.approx(players * gain, abs=1e-8)
    assert found["seats"] == [pytest.approx({"value": 1 / players, "gain": gain})] * players
    assert found["exact"]
    assert "caveat" not in found


def erratic(known):
    """Depends on everything: its seat, the names of the suits and the order of play."""
    rng = random.Random(zlib.crc32(repr(known).encode()))
    weights = [rng.random() ** 3 for _ in known.legal]
    return {move: weight / sum(weights) for move, weight in zip(known.legal, weights, strict=True)}


def stubborn(known):
    """Never mixes, so most states are out of its reach."""
    return {max(known.legal, key=erratic(known).get): 1.0}


def check_against_brute_force(strategies, seat, rules, dogs=()):
    """Brute force is slow, so it checks one seat, which takes every place in the order of play."""
    options = {"lead": rules.lead, "dogs_life": rules.dogs_life, "dogs": dogs}
    best, states = brute_force(strategies, seat, rules.ranks, rules.hand_size, **options)
    found = exploitability([Scripted(strategy) for strategy in strategies], rules)
    assert found["exact"]
    assert sum(found["seats"][seat].values()) == pytest.approx(best, abs=1e-12)
    assert sum(loss["gain"] for loss in found["losses"]) == pytest.approx(found["gain"], abs=1e-12)
    assert stubborn in strategies or found["information_states"] == states * rules.num_players


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategies", "seat", "rules"),
    [
        ([erratic] * 2, 0, two_players(2, 2)),
        ([stubborn] * 2, 1, two_players(2, 3, "dealer_left")),
        ([stubborn, stubborn, erratic], 1, ko.Rules(3, 2, ranks=2)),
    ],
)
def test_it_agrees_with_brute_force(strategies, seat, rules):
    check_against_brute_force(strategies, seat, rules)


@pytest.mark.slow
def test_it_agrees_with_brute_force_where_a_dog_may_knock(monkeypatch):
    """No game that brute force can take comes to such a round, so this one starts with a dog."""
    rules = ko.Rules(3, 2, "dealer_left", dogs_life=True, ranks=2)
    first = rounds.first_round(rules)._replace(dogs=1)
    for module in (rounds, nash_conv):
        monkeypatch.setattr(module, "first_round", lambda rules: first)
    check_against_brute_force([stubborn, stubborn, erratic], 2, rules, dogs=[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "ranks", "hand_size", "lead", "gain"),
    [
        (erratic, 3, 2, "dealer_left", 0.09805737000421),
        (erratic, 2, 3, "caller", 0.21903146387052),
        (erratic, 2, 3, "dealer_left", 0.24384419788180),
    ],
)
def test_it_agrees_with_the_two_player_method_of_release_1_1(
    strategy, ranks, hand_size, lead, gain
):
    found = exploitability(Scripted(strategy), two_players(ranks, hand_size, lead))
    assert found["gain"] == pytest.approx(gain, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules", [two_players(2, 2, "dealer_left"), ko.Rules(3, 2, dogs_life=True, ranks=2)]
)
def test_it_asks_about_just_the_views_that_games_show(rules):
    def views_in(view):
        past = (view.round == 1)[:, None] * np.hstack([view.history, view.history_seats])
        facts = np.column_stack([view.observe(), view.action_mask(), view.seat.astype("i1"), past])
        return {row.tobytes() for row in facts[view.action_mask().sum(axis=1) > 1]}

    class Recorder(RandomAgent):
        def probabilities(self, view):
            asked.update(views_in(view))
            return super().probabilities(view)

    asked, shown = set(), set()
    found = exploitability(Recorder(), rules)
    batch, rng = ko.Batch(150_000, seed=0, **vars(rules)), np.random.default_rng(0)
    while not batch.done.all():
        shown |= views_in(batch.view())
        batch.step(batch.random_actions(rng))
    assert asked == shown
    assert len(asked) == found["information_states"]


def test_losses_are_laid_at_the_right_decision(tmp_path):
    class BadCaller:
        def probabilities(self, view):
            probabilities = solution.probabilities(view)
            probabilities[view.trump < 0] = np.eye(56)[ko.Move("S").id]
            return probabilities

        def act(self, view, rng):
            return np.where(view.trump < 0, ko.Move("S").id, solution.act(view, rng))

    solution = SolutionAgent(SAMPLES / "solution-1.safetensors")
    found = exploitability(BadCaller(), solution.rules)
    kinds = [(loss["round"], loss["decision"]) for loss in found["losses"]]
    assert kinds == [(1, "lead"), (1, "follow"), (2, "call")]
    assert found["losses"][2]["gain"] > 0.8 * found["gain"] > 0.01


class Sampling:
    def act(self, view, rng):
        return RandomAgent().act(view, rng)


class OwnRng:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, view, rng):
        return RandomAgent().act(view, self.rng)


class RarelySampling(GreedyAgent):
    def act(self, view, rng):
        slips = rng.random(len(view)) < 1e-9
        return np.where(slips, view.action_mask().argmax(axis=1), super().act(view, rng))


class GlobalRng(GreedyAgent):
    def __init__(self, draw, chance):
        self.draw, self.chance = draw, chance

    def act(self, view, rng):
        slips = np.array([self.draw() for _ in range(len(view))]) < self.chance
        return np.where(slips, view.action_mask().argmax(axis=1), super().act(view, rng))


class NotSoRandom(RandomAgent):
    def act(self, view, rng):
        return view.action_mask().argmax(axis=1)


class Grudging(GreedyAgent):
    def act(self, view, rng):
        """Calls clubs if the game began with the ace of spades."""
        sulks = (view.trump < 0) & (view.history[:, 0] == ko.Move("AS").id)
        return np.where(sulks, ko.Move("C").id, super().act(view, rng))


@pytest.mark.parametrize(
    ("agent", "caveat"),
    [
        (Sampling, "randomness"),
        (OwnRng, "randomness"),
        (RarelySampling, "randomness"),
        (NotSoRandom, "does not make its moves as often"),
        (Grudging, "earlier rounds"),
    ],
)
def test_a_figure_that_is_not_exact_says_why(agent, caveat):
    found = exploitability(agent(), two_players(3, 2))
    assert not found["exact"]
    assert caveat in found["caveat"]


@pytest.mark.parametrize("module", [random, np.random])
def test_an_agent_that_uses_a_global_generator_repeats_and_is_not_called_exact(module):
    def score(chance, seed):
        module.seed(seed)
        found = exploitability(GlobalRng(module.random, chance), two_players(2, 2))
        after = module.random()
        module.seed(seed)
        assert after == module.random()
        return found

    assert score(0.5, 1) == score(0.5, 2)
    assert "randomness" in score(1e-12, 1)["caveat"]


def test_a_profile_names_the_seat_at_fault_and_needs_one_agent_for_each():
    rules = ko.Rules(3, 2, ranks=2)
    assert "in seat 2 uses" in exploitability(["greedy", "random", Sampling()], rules)["caveat"]
    with pytest.raises(ValueError, match="each of the 3 seats, not 2"):
        exploitability(["greedy", "random"], rules)


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent", ["greedy", "heuristic", "champion:any_rules=true,temperature=0.5"]
)
def test_the_shipped_agents_are_scored_exactly_with_progress(agent):
    fractions = []
    assert exploitability(agent, two_players(2, 3), fractions.append)["exact"]
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.5 < fractions[-1] == 1


def test_an_agent_that_fails_gives_a_message():
    class Cheat:
        def act(self, view, rng):
            return np.zeros(len(view), int)

    with pytest.raises(ValueError, match=r"the agent failed.*2C"):
        exploitability(Cheat(), two_players(2, 2))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (ko.Rules(2), r"ranks=13, hand_size=7 .* 5.9e\+24 orders.*ranks=5 with hand_size=3"),
        (two_players(6, 3), "1,744,364,160 orders, and the limit is 400,000,000"),
        (two_players(4, 4), "ranks=3 with hand_size=4"),
        (ko.Rules(3, 3, ranks=4), "ranks=5 with hand_size=2 or ranks=3 with hand_size=3"),
        (ko.Rules(4, 2, ranks=4), "ranks=3 with hand_size=2"),
        (ko.Rules(5, 2, ranks=3), "up to ranks=13 with hand_size=1"),
    ],
)
def test_what_is_out_of_reach_is_refused_with_its_size_and_what_would_work(rules, message):
    for refuse in (check_solvable, lambda rules: exploitability("random", rules)):
        with pytest.raises(ValueError, match=message):
            refuse(rules)


@pytest.mark.slow
@pytest.mark.parametrize("lead", ["caller", "dealer_left"])
@pytest.mark.parametrize("dogs_life", [False, True])
@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_later_rounds_are_those_of_real_games_each_with_many_pasts(players, dogs_life, lead):
    for size, ranks in list(largest_games(players).items())[1:]:
        rules = ko.Rules(players, size, lead, dogs_life, ranks)
        later = [rounds.rotations(one, players) for one in rounds.rounds_of(rules)[:-1]]
        assert {one for some in later for one in some} == set(pasts_of(rules))
        assert min(len(pasts.log) for pasts in pasts_of(rules).values()) >= 5


RESPONSES = [
    ("heuristic", two_players(2, 3, "dealer_left")),
    (["random", "greedy", "heuristic"], ko.Rules(3, 2, dogs_life=True, ranks=2)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "rules"), RESPONSES)
def test_a_saved_response_loads_by_name_and_has_nothing_to_gain_in_any_seat(agent, rules):
    found = exploitability(agent, rules, out="best")
    table = agent if isinstance(agent, list) else [agent] * rules.num_players
    for seat, figures in enumerate(found["seats"]):
        again = exploitability([*table[:seat], "best", *table[seat + 1 :]], rules)
        assert again["exact"]
        assert again["seats"][seat] == pytest.approx({"value": sum(figures.values()), "gain": 0})
    with pytest.raises(ValueError, match="best already exists"):
        exploitability(agent, rules, out="best")
    with pytest.raises(ValueError, match="only the game that it solves"):
        ko.load_agent("best").act(midgame().view(), np.random.default_rng(0))


@pytest.mark.release
@pytest.mark.parametrize(
    "rules", [ko.Rules(3, 2, dogs_life=True, ranks=3), ko.Rules(4, 2, ranks=3)]
)
def test_a_saved_response_wins_at_the_computed_rate(rules):
    found = exploitability("random", rules, out="best")
    low, high = evaluate("best", "random", games=120_000, seed=1, **vars(rules))["ci95"]
    assert low < 1 / rules.num_players + found["gain"] < high < low + 0.01


def test_a_stored_response_still_gains_what_it_did():
    agent = ResponseAgent(SAMPLES / "response-1.safetensors")
    found = exploitability([agent, "random", "random"], agent.rules)
    assert found["seats"][0]["value"] == pytest.approx(1 / 3 + 0.079960317, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "rules"), [("greedy", two_players(2, 3)), *RESPONSES[1:]])
def test_the_costliest_positions_are_records_that_stop_before_a_mistake(agent, rules):
    records = exploitability(agent, rules, positions=8)["positions"]
    costs = [record["mistake"]["costs"] for record in records]
    assert 3 < len(records) <= 8
    assert costs == sorted(costs, reverse=True)
    assert 0 < costs[-1] < costs[0] <= 1
    for record in records:
        view = ko.env_from_record(record).view()
        plays, better = (ko.Move(record["mistake"][key]).id for key in ("plays", "better"))
        assert plays != better
        assert view.action_mask()[0, [plays, better]].all()
        name = agent[view.seat[0]] if isinstance(agent, list) else agent
        assert name == "random" or ko.load_agent(name).act(view, None)[0] == plays


def test_a_mistake_costs_what_it_loses_in_that_position():
    class CallsSpades(GreedyAgent):
        def act(self, view, rng):
            return np.where(view.trump < 0, ko.Move("S").id, super().act(view, rng))

    record = exploitability(CallsSpades(), two_players(2, 2), positions=1)["positions"][0]
    # Its lone card loses to either spade, and as a trump it would not.
    assert record["mistake"]["costs"] == pytest.approx(2 / 7)
    assert record["mistake"]["plays"] == "S"


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "hand_size", "lead"), [(3, 2, "caller"), (2, 3, "dealer_left")])
def test_a_solution_meets_its_target_and_loads_as_an_agent(ranks, hand_size, lead):
    solved = solve(
        "nash.safetensors", ranks=ranks, hand_size=hand_size, lead=lead, target=2e-4, **NO_HURRY
    )
    found = exploitability("nash.safetensors", two_players(ranks, hand_size, lead))
    assert found["exact"]
    assert found["gain"] == solved["gain"] < 2e-4
    assert not solved["timed_out"]
    # A caller who names the suit of a lone card loses only to a higher one.
    alone = 1 - (ranks - 1) / 2 / (4 * ranks - 1)
    assert solved["calls"][-1]["win_rate"] == pytest.approx(alone, abs=1e-4)


@pytest.mark.slow
def test_the_value_of_the_lead_is_what_the_solution_wins_in_play():
    solved = solve("nash.safetensors", ranks=2, hand_size=3, target=1e-3, **NO_HURRY)
    agent, rng = ko.load_agent("nash.safetensors"), np.random.default_rng(0)
    batch = ko.Batch(20_000, seed=0, **solved["rules"])
    leader = batch.current_player
    while not batch.done.all():
        batch.step(agent.act(batch.view(), rng))
    assert (batch.winner == leader).mean() == pytest.approx(
        solved["first_leader_win_rate"], abs=0.012
    )


def test_a_stored_solution_still_plays_an_equilibrium():
    agent = ko.load_agent(SAMPLES / "solution-1.safetensors")
    assert exploitability(agent, two_players(2, 2))["gain"] < 5e-5
    assert evaluate(agent, "random", games=2000, **vars(agent.rules))["ci95"][0] > 0.5


@pytest.mark.slow
def test_a_solution_answers_off_its_own_path_and_in_sampled_worlds():
    rules, rng = two_players(2, 3, "dealer_left"), np.random.default_rng(0)
    agent = SolutionAgent(solve("a", ranks=2, hand_size=3, lead=rules.lead, target=0.01)["path"])
    for steps in range(15):
        batch = midgame(200, steps, **vars(rules))
        for view in (batch.view(), batch.view(seat=1), sample_worlds(batch.view(), 3, rng).view()):
            probabilities, mask = agent.probabilities(view), view.action_mask()
            assert np.allclose((probabilities * mask).sum(axis=1), mask.any(axis=1))
            assert (probabilities[np.arange(len(view)), agent.act(view, rng)] > 0)[
                mask.any(axis=1)
            ].all()


def test_a_solution_plays_from_a_position_of_its_own_game_and_no_other():
    agent, rules = SolutionAgent(SAMPLES / "solution-1.safetensors"), {"ranks": 2, "hand_size": 2}
    calling = start(["KH", "AS"], trump=None, **rules).view()
    assert agent.probabilities(calling)[0, ko.Move("H").id] > 0.99
    with pytest.raises(ValueError, match="with the turned-up card"):
        agent.probabilities(start(["KH AD", "AS KS"], **rules).view())
    with pytest.raises(ValueError, match=r"only the game that it solves.*ranks=2"):
        evaluate(agent, "random", games=4)


def test_the_solver_takes_any_house_rule_but_only_two_players():
    assert solve("one", ranks=3, hand_size=1)["gain"] == 0
    rules = ko.Rules(2, 2, dogs_life=True, ranks=2)
    assert solve("dog", rules=rules, **NO_HURRY)["gain"] < 5e-5
    with pytest.raises(ValueError, match="takes 2 players, not 3"):
        solve("three", num_players=3, ranks=2, hand_size=2)


def test_running_out_of_time_saves_what_there_is_and_says_so():
    solved = solve("nash.safetensors", ranks=2, hand_size=2, minutes=0)
    assert solved["timed_out"]
    assert solved["gain"] == pytest.approx(0.070153061)  # it is still the random player


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_solver_keeps_what_it_has(stop):
    def progress(fraction, note):
        if note.startswith("2-card"):
            signal.raise_signal(stop)

    with pytest.raises(KeyboardInterrupt, match=r"so far is in nash"):
        solve("nash", ranks=2, hand_size=2, target=0, progress=progress, **NO_HURRY)
    assert exploitability("nash", two_players(2, 2))["gain"] < 0.07  # random's is 0.0702


@pytest.mark.slow
def test_the_command_solves_and_never_overwrites_unasked(tmp_path):
    command = "solve", "--ranks", 2, "--hand-size", 2, "--out", "nash.safetensors"
    assert "The caller wins" in knockout(*command).stdout
    saved = (tmp_path / "nash.safetensors").read_bytes()
    again = knockout(*command, "--target", 0.1)
    assert again.stderr.startswith("error: nash.safetensors already exists")
    assert (tmp_path / "nash.safetensors").read_bytes() == saved
    assert json.loads(knockout(*command, "--overwrite", "--json").stdout)["gain"] < 5e-5


@pytest.mark.slow
def test_it_needs_neither_torch_nor_numba():
    script = (
        "import sys; sys.modules.update(torch=None, numba=None)\n"
        "from knockout_agents.exact import exploitability, solve\n"
        "print(solve('nash', ranks=2, hand_size=2)['gain'] < 5e-5)"
    )
    assert python("-c", script).stdout == "True\n"
