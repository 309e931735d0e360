"""A network's compiled choices in a few games are those that it makes in a large batch."""

import numpy as np
import pytest
from helpers import HOUSE_RULES, SAMPLES, label

import knockout_env as ko
from knockout_agents.policy.few_games import UNCLEAR, CompiledScorer
from knockout_agents.policy.weights import load_weights


@pytest.mark.slow
@pytest.mark.parametrize("rules", [*HOUSE_RULES, {"num_players": 2}, {"num_players": 7}], ids=label)
@pytest.mark.parametrize("name", ["champion", "champion2", "champion3"])
def test_a_move_is_the_same_in_a_few_games_as_in_many(name, rules):
    agent, batch = ko.load_agent(f"{name}:any_rules=true"), ko.Batch(40, seed=1, **rules)
    clear = []
    while not batch.done.all():
        view = batch.view()
        in_many = agent.act(view, None)
        in_few = [agent.act(view[start : start + 8], None) for start in range(0, 40, 8)]
        assert np.concatenate(in_few).tolist() == in_many.tolist()
        clear += list(agent._compiled.choices(view[view.action_mask().sum(axis=1) > 1]) != UNCLEAR)
        batch.step(in_many)
    assert np.mean(clear) > 0.7


def test_what_is_not_clear_or_does_not_fit_is_left_to_numpy():
    arrays = load_weights(SAMPLES / "run-1" / "selfplay").arrays
    last = max(name for name in arrays if name.startswith("layers") and name.endswith("weight"))
    view = ko.Batch(4, seed=0).view()
    for factor in (0, np.nan):
        scorer = CompiledScorer.of("scorer", "moves", arrays | {last: factor * arrays[last]})
        assert scorer.choices(view).tolist() == [UNCLEAR] * 4
    assert CompiledScorer.of("scorer", "clues", arrays) is None
    assert CompiledScorer.of("mlp", "moves", arrays) is None
