"""The compiled forward pass gives the logits and the moves that NumPy's gives."""

import numpy as np
import pytest
from helpers import HOUSE_RULES, SAMPLES, label, midgame

import knockout_env as ko
from knockout_agents.policy.compiled import UNCLEAR, CompiledScorer
from knockout_agents.policy.networks import ARCHITECTURES
from knockout_agents.policy.weights import load_weights
from knockout_train import MoveScorer

TABLES = [*HOUSE_RULES, {"num_players": 2, "hand_size": 13}, {"num_players": 7}]


@pytest.mark.slow
@pytest.mark.parametrize("rules", TABLES, ids=label)
@pytest.mark.parametrize("name", ["champion", "champion2", "champion3", "champion4"])
def test_a_move_is_numpys_in_a_few_games_and_in_many(name, rules):
    agent, in_numpy = (ko.load_agent(f"{name}:any_rules=true") for _ in range(2))
    in_numpy._compiled = None
    batch = ko.Batch(40, seed=1, **rules)
    clear = []
    while not batch.done.all():
        view = batch.view()
        expected = in_numpy.act(view, None)
        in_few = [agent.act(view[start : start + 8], None) for start in range(0, 40, 8)]
        assert np.concatenate(in_few).tolist() == expected.tolist()
        assert agent.act(view, None).tolist() == expected.tolist()
        undecided = view[view.action_mask().sum(axis=1) > 1]
        clear += list(agent._compiled.scores(undecided).choices != UNCLEAR)
        batch.step(expected)
    assert np.mean(clear) > 0.7


@pytest.mark.parametrize("architecture", ["scorer", "gated"])
@pytest.mark.parametrize(("width", "depth"), [(1, 1), (33, 2), (96, 3), (130, 2), (200, 1)])
def test_the_logits_are_numpys_for_any_shape(architecture, width, depth):
    network = MoveScorer(width, depth, "clues", 57, gated=architecture == "gated")
    arrays = {name: one.numpy() for name, one in network.state_dict().items()}
    scorer = CompiledScorer.of(architecture, "clues", arrays)
    for steps in (0, 39, 60, 200):
        view = midgame(70, steps, num_players=3, hand_size=13, dogs_life=True).view()
        expected = ARCHITECTURES[architecture]("clues", arrays, view, np.float64)
        expected[view.action_mask() == 0] = -np.inf
        np.testing.assert_allclose(scorer.scores(view).logits, expected, atol=1e-4)


def test_what_is_not_clear_or_does_not_fit_is_left_to_numpy():
    arrays = load_weights(SAMPLES / "run-1" / "selfplay").arrays
    last = max(name for name in arrays if name.startswith("layers") and name.endswith("weight"))
    view = ko.Batch(4, seed=0).view()
    for name, factor in ((last, 0), (last, np.nan), ("move.bias", np.nan)):
        scorer = CompiledScorer.of("scorer", "moves", arrays | {name: factor * arrays[name]})
        assert scorer.scores(view).choices.tolist() == [UNCLEAR] * 4
    assert CompiledScorer.of("scorer", "clues", arrays) is None
    assert CompiledScorer.of("mlp", "moves", arrays) is None
