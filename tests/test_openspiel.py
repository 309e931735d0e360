"""The OpenSpiel game against OpenSpiel's own tests and our engine, and its agents in our arena."""

import copy
import itertools
import pickle
import unittest
from collections import Counter, defaultdict

import numpy as np
import pyspiel
import pytest
from helpers import HOUSE_RULES, label, midgame, random_game, start
from open_spiel.integration_tests import api_test
from open_spiel.python import policy
from open_spiel.python.algorithms import (
    expected_game_score,
    generate_playthrough,
    ismcts,
    mcts,
    outcome_sampling_mccfr,
)
from scipy.stats import chisquare

import knockout_env as ko
from knockout_agents import arena, evaluate, exploit
from knockout_env.openspiel import OpenSpielBot, OpenSpielPolicy

SMALL = {"players": 2, "ranks": 2, "hand_size": 2}


def load(**parameters):
    return pyspiel.load_game("knockout_whist", parameters)


def random_states(game, rng):
    """Each state of a random game, chance nodes and the last included."""
    state = game.new_initial_state()
    while not state.is_terminal():
        yield state
        state = state.child(rng.choice(state.legal_actions()))
    yield state


def after(game, text):
    """The state after some words, each of which is a seat or a move."""
    state = game.new_initial_state()
    for word in text.split():
        state.apply_action(int(word) if word.isdigit() else ko.Move(word).id)
    return state


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [{"players": n} for n in range(2, 8)]
    + [{"players": 5, "dogs_life": True, "lead": "dealer_left"}, {"players": 3, "ranks": 4}, SMALL]
    + [{"players": 3, "dogs_life": True, "recall": "round"}],
    ids=label,
)
def test_it_passes_openspiels_own_test(parameters):
    pyspiel.random_sim_test(load(**parameters), num_sims=2, serialize=True, verbose=False)


@pytest.mark.slow
@pytest.mark.parametrize("rules", HOUSE_RULES, ids=label)
@pytest.mark.parametrize("seed", range(3))
def test_it_plays_as_the_env_does(rules, seed):
    record = random_game(seed, backend="numpy", **rules).record()
    env = ko.env(backend="numpy", **rules)
    env.reset(seed=seed)
    state = load(**rules).new_initial_state()
    for dealt in record["rounds"]:
        state.apply_action((dealt["leader"] - 1) % 4 if dealt["turned_up"] else dealt["caller"])
        for card in itertools.chain(*dealt["hands"], filter(None, [dealt["turned_up"]])):
            assert state.is_chance_node()
            state.apply_action(ko.Move(card).id)
        call = [] if dealt["turned_up"] else [dealt["trump"]]
        for move in call + dealt["plays"]:
            seen = env.last()[0]
            assert f"player_{state.current_player()}" == env.agent_selection
            assert state.legal_actions_mask() == seen["action_mask"].tolist()
            assert state.observation_tensor() == seen["observation"].tolist()
            state.apply_action(ko.Move(move).id)
            env.step(ko.Move(move).id)
    assert state.is_terminal()
    won = [info["place"] == 1 for info in env.infos.values()]
    assert state.returns() == pytest.approx(np.where(won, 1, -1 / 3))
    assert state.move_number() <= state.get_game().max_move_number()


def test_chance_is_fair():
    """With one card each, the second player wins by a higher card of the suit led, or a ruff."""
    game = load(players=2, ranks=2, hand_size=1)
    leading = game.new_initial_state().child(1)
    values = expected_game_score.policy_value(leading, [policy.UniformRandomPolicy(game)] * 2)
    follower = 4 / (8 * 7) + 6 / (7 * 6)
    assert values == pytest.approx([1 - 2 * follower, 2 * follower - 1])


def test_a_tie_for_most_tricks_is_cut():
    state = after(load(**SMALL), "1  AC KD  KC AD  AS  AC KC KD AD")
    assert state.chance_outcomes() == [(0, 0.5), (1, 0.5)]


@pytest.mark.slow
def test_information_states_have_perfect_recall_and_tensors_to_match():
    game, rng = load(players=2, ranks=2, hand_size=3), np.random.default_rng(0)
    recalled, tensors = defaultdict(set), defaultdict(set)
    for _ in range(200):
        pasts = [(), ()]
        for state in random_states(game, rng):
            if (seat := state.current_player()) >= 0:
                known = state.information_state_string()
                recalled[known].add(pasts[seat])
                tensors[known].add(np.array(state.information_state_tensor(), np.int8).tobytes())
                pasts[seat] += (known,)
    assert {len(pasts) for pasts in recalled.values()} == {1}
    assert {len(alike) for alike in tensors.values()} == {1}
    assert len(set.union(*tensors.values())) == len(tensors)


def test_an_information_state_keeps_the_order_of_play_but_not_of_the_deal():
    game = load(players=2, hand_size=3)
    one = after(game, "1  AC AD 2S  KC KD 3S  4H  AC KC AD KD")
    dealt_otherwise = after(game, "1  2S AD AC  KD 9H KC  4H  AC KC AD KD")
    played_otherwise = after(game, "1  AC AD 2S  KC KD 3S  4H  AD KD AC KC")
    for read in (pyspiel.State.information_state_string, pyspiel.State.information_state_tensor):
        assert read(one, 0) == read(dealt_otherwise, 0) != read(played_otherwise, 0)
        assert read(one, 1) != read(dealt_otherwise, 1)
    assert one.observation_string(0) == played_otherwise.observation_string(0)


@pytest.mark.parametrize("parameters", [{"players": 7, "dogs_life": True}, SMALL], ids=label)
def test_a_resampled_state_looks_the_same_from_any_point(parameters):
    game, rng, changed = load(**parameters), np.random.default_rng(1), 0
    for state in random_states(game, rng):
        seat = int(rng.integers(game.num_players()))
        other = state.resample_from_infostate(seat, rng.random)
        assert other.information_state_string(seat) == state.information_state_string(seat)
        assert other.observation_tensor(seat) == state.observation_tensor(seat)
        assert other.current_player() == state.current_player()
        changed += str(other) != str(state)
    assert changed


def test_resampled_hands_are_uniform_over_those_that_fit_the_voids():
    game = load(players=3, ranks=3, hand_size=3)
    state = after(game, "2  AC AD QS  KD KH AH  KC QH KS  AS  AC KD KC AD KH")
    sampler = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    drawn = (state.resample_from_infostate(2, sampler) for _ in range(900))
    hands = Counter(tuple(line.split()[-1] for line in str(s).splitlines()[-3:-1]) for s in drawn)
    assert set(hands) == {(a, b) for b in ("AH", "QS") for a in ("QC", "QD", "AH", "QS") if a != b}
    assert chisquare(list(hands.values())).pvalue > 1e-3


def test_states_and_games_copy_and_pickle():
    *_, state = itertools.islice(random_states(load(players=3), np.random.default_rng(0)), 30)
    before = str(state)
    for twin in (state.clone(), copy.deepcopy(state), pickle.loads(pickle.dumps(state))):
        assert (str(twin), twin.history()) == (before, state.history())
        twin.apply_action(twin.legal_actions()[0])
        assert str(twin) != str(state) == before
    game = pickle.loads(pickle.dumps(load(players=3, ranks=4)))
    assert game.new_initial_state().get_game().get_parameters()["hand_size"] == 5


def test_bad_rules_and_illegal_actions_are_refused():
    with pytest.raises(ValueError, match="hand_size must be from 1 to 3"):
        load(players=2, ranks=2, hand_size=4)
    state = after(load(**SMALL), "1  AC KD  KC AD  AS  AC")
    before = str(state), state.history()
    with pytest.raises(ValueError, match="cannot come next"):
        state.apply_action(ko.Move("AD").id)
    assert (str(state), state.history()) == before


def searcher(game, seat, seed):
    dice = np.random.RandomState(seed)
    rollouts = mcts.RandomRolloutEvaluator(random_state=dice)
    bot = ismcts.ISMCTSBot(game, rollouts, uct_c=1.4, max_simulations=16, random_state=dice)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, dice.random))
    return bot


@pytest.mark.slow
def test_openspiels_ismcts_plays_in_the_arena_and_beats_random():
    agents = {"spiel": OpenSpielBot(searcher), "random": "random"}
    results = arena(agents, games=40, num_players=2, ranks=3, hand_size=3, time_limit=3600)
    assert results["ranking"][0]["agent"] == "spiel"


def test_a_bot_can_be_given_as_it_is_or_made_for_each_seat():
    made = OpenSpielBot(lambda game, seat, seed: pyspiel.make_uniform_random_bot(seat, seed))
    view = midgame(40, 45, num_players=5, dogs_life=True).view()
    for agent in (made, OpenSpielBot(searcher(load(players=5, dogs_life=True), 0, 0))):
        actions = agent.act(view, np.random.default_rng(0))
        assert view.action_mask()[np.arange(len(view)), actions][~view.done].all()
        view = view[:3]


def test_a_policy_is_asked_about_the_information_state_that_openspiel_would_show():
    class Recorder:
        def action_probabilities(self, state):
            asked.append(state.information_state_string())
            return {state.legal_actions()[-1]: 1.0}

    env, asked = start(["AC KD", "KC AD"], position={"turned_up": "AS"}, hand_size=2), []
    agent = OpenSpielPolicy(Recorder())
    assert agent.act(env.view(), np.random.default_rng(0)) == [ko.Move("KD").id]
    state = after(load(players=2, hand_size=2), "1  AC KD  KC AD  AS")
    assert asked == [state.information_state_string()]
    with pytest.raises(ValueError, match="from its first deal"):
        agent.probabilities(start(["AC KD", "KC AD"]).view())


@pytest.mark.slow
def test_outcome_sampling_mccfr_learns_a_policy_that_can_be_seated():
    np.random.seed(0)  # noqa: NPY002 (OpenSpiel draws from the global generator)
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(load(**SMALL))
    for _ in range(1000):
        solver.iteration()
    agent = OpenSpielPolicy(solver.average_policy())
    rules = {"num_players": 2, "ranks": 2, "hand_size": 2}
    view = ko.Batch(200, seed=0, **rules).view()
    assert (np.abs(agent.probabilities(view).max(axis=1) - 0.5) > 0.1).mean() > 0.3
    assert evaluate(agent, "random", games=100, **rules)["games"] == 100
    with pytest.raises(ValueError, match=r"this policy is for .*ranks=2"):
        agent.probabilities(ko.Batch(1, 2, seed=0).view())


def information_states(state):
    return state.information_state_string(), state.information_state_tensor()


def test_an_information_state_of_one_round_keeps_its_order_and_forgets_earlier_rounds():
    second = "  0  AH KH  QH JH  S  AH QH"
    one = "1  AC AD 2S  KC KD 3S  4H  AC KC AD KD 2S 3S" + second
    another_past = "1  QC QD 5S  JC JD 6S  7H  QD JD QC JC 5S 6S" + second
    whole, by_round = (load(players=2, hand_size=3, recall=recall) for recall in ("game", "round"))
    for game, alike in [(whole, False), (by_round, True)]:
        first, other = (information_states(after(game, text)) for text in (one, another_past))
        assert (first[0] == other[0], first[1] == other[1]) == (alike, alike)
    assert after(by_round, one).information_state_string().endswith("moves 0:S 0:AH 1:QH")
    calling = (after(by_round, text.partition("  S  ")[0]) for text in (one, another_past))
    assert information_states(next(calling)) == information_states(next(calling))
    deal = "1  AC AD 2S  KC KD 3S  4H  "
    orders = (information_states(after(by_round, deal + o)) for o in ("AC KC AD KD", "AD KD AC KC"))
    assert all(mine != theirs for mine, theirs in zip(*orders, strict=True))
    twin = pickle.loads(pickle.dumps(after(by_round, one)))
    assert information_states(twin) == information_states(after(by_round, one))
    assert pickle.loads(pickle.dumps(by_round)).recall == "round"
    with pytest.raises(ValueError, match="recall must be"):
        load(recall="trick")


def test_a_bot_is_shown_the_game_that_it_was_made_for():
    def made(game, seat, seed):
        recalls.append(game.recall)
        return pyspiel.make_uniform_random_bot(seat, seed)

    recalls, view = [], ko.Batch(1, seed=0).view()
    for game in (None, load(recall="round")):
        OpenSpielBot(made, game).act(view, np.random.default_rng(0))
    assert recalls == ["game", "round"]
    with pytest.raises(ValueError, match="this bot is for"):
        OpenSpielBot(made, load(**SMALL)).act(view, np.random.default_rng(0))


@pytest.mark.release
def test_a_policy_that_is_learned_on_one_rounds_information_is_scored_exactly():
    np.random.seed(0)  # noqa: NPY002 (OpenSpiel draws from the global generator)
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(load(**SMALL, recall="round"))
    for _ in range(3000):
        solver.iteration()
    learned, at_random = (
        exploit(agent, method="exact", ranks=2, hand_size=2)
        for agent in (OpenSpielPolicy(solver.average_policy()), "random")
    )
    assert learned["exact"]
    assert learned["gain"] < at_random["gain"]


def test_bots_and_policies_are_not_mistaken_for_each_other():
    with pytest.raises(ValueError, match="use OpenSpielPolicy"):
        OpenSpielBot(policy.UniformRandomPolicy(load()))
    with pytest.raises(ValueError, match="needs OpenSpielBot"):
        OpenSpielPolicy(pyspiel.make_uniform_random_bot(0, 0))


@pytest.mark.slow
def test_a_policy_from_cpp_is_not_played_in_another_game():
    rules, game = {"num_players": 2, "ranks": 2, "hand_size": 2}, load(**SMALL)
    solver = pyspiel.OutcomeSamplingMCCFRSolver(game)
    solver.run_iteration()
    small, full = ko.Batch(50, seed=0, **rules).view(), ko.Batch(5, 2, seed=0).view()
    for table in (solver.average_policy(), pyspiel.TabularPolicy({})):
        with pytest.raises(ValueError, match="may be for another game"):
            OpenSpielPolicy(table).probabilities(full)
        with pytest.raises(ValueError, match=r"this policy is for .*ranks=2"):
            OpenSpielPolicy(table, game).probabilities(full)
    assert np.allclose(
        OpenSpielPolicy(solver.average_policy(), game).probabilities(small).sum(1), 1
    )
    assert np.allclose(OpenSpielPolicy(pyspiel.UniformPolicy()).probabilities(full).max(1), 1 / 7)

    env, known = start(["AC KD", "KC AD"], position={"turned_up": "AS"}, ranks=2, hand_size=2), {}
    known[after(game, "1  AC KD  KC AD  AS").information_state_string()] = [(12, 0.25), (24, 0.75)]
    assert OpenSpielPolicy(pyspiel.TabularPolicy(known)).probabilities(env.view())[0, 24] == 0.75


def test_a_policys_probabilities_are_scaled_over_the_legal_moves():
    class Unscaled:
        def action_probabilities(self, state):
            return dict.fromkeys(range(56), 0.01)

    view = midgame(5, 3).view()
    mask = view.action_mask()
    assert np.allclose(OpenSpielPolicy(Unscaled()).probabilities(view), mask / mask.sum(1)[:, None])


@pytest.mark.slow
def test_it_passes_openspiels_api_test():
    """Two of its tests compare with counts that it lists for its own games."""
    counted = {"test_number_of_nodes", "test_game_is_perfect_recall"}
    tiny, cases = load(players=2, ranks=2, hand_size=1), unittest.TestSuite()
    for base, game in [
        (api_test.EnforceAPIOnFullTreeBase, tiny),
        (api_test.EnforceAPIOnPartialTreeBase, load()),
    ]:
        case = type("Case", (base,), {"game": game, "game_name": "knockout_whist"})
        names = set(unittest.TestLoader().getTestCaseNames(case)) - counted
        cases.addTests(map(case, sorted(names)))
    result = cases.run(unittest.TestResult())
    assert result.testsRun >= 11
    assert not result.errors + result.failures
    assert api_test._assert_is_perfect_recall(tiny)


def test_openspiel_writes_a_playthrough():
    text = generate_playthrough.playthrough("knockout_whist(players=2,hand_size=2)", None, seed=0)
    assert "IsTerminal() = True" in text
