"""The network that is seated is the one that the user gave, and it plays as it was trained."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from helpers import midgame
from sb3_contrib import MaskablePPO
from torch import nn

import knockout_env as ko
from knockout_agents import PolicyAgent
from knockout_agents.policy.weights import Weights, save_weights
from knockout_train import MovePolicy, MoveScorer, TorchAgent, WhistVecEnv, collect, train


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(616 + 56, 56)

    def forward(self, observations, state, action_mask):
        state = self.cell(torch.cat([observations, action_mask], dim=1), state)
        return 10 * state[0], state


def test_a_recurrent_module_is_led_through_its_own_seats_turns_in_each_game():
    network, batch, rng = (
        Remembering(),
        ko.Batch(6, 3, seed=0, hand_size=4),
        np.random.default_rng(0),
    )
    agent, states = TorchAgent(network), {}
    while len(view := batch.view(games := np.flatnonzero(~batch.done))):
        seen, legal = torch.tensor(view.observe(np.float32)), torch.tensor(view.action_mask() == 1)
        for row, (key, ours) in enumerate(
            zip(zip(games, view.seat, strict=True), agent.preferences(view, rng), strict=True)
        ):
            logits, states[key] = network(seen[[row]], states.get(key), legal[[row]])
            theirs = logits[0].where(legal[row], -np.inf).softmax(dim=0)
            assert ours == pytest.approx(theirs.tolist(), abs=1e-5)
        batch.step(batch.random_actions(rng))


def saved(network, name):
    arrays = {key: tensor.numpy() for key, tensor in network.state_dict().items()}
    save_weights(Weights(name, arrays, "moves/1", ko.Rules(), "<MoveScorer>", "own"), {})
    return name


def test_weights_are_loaded_into_a_copy_of_the_callers_module(tmp_path):
    mine, *others = (MoveScorer(8) for _ in range(3))
    view = midgame(steps=9).view()
    before = TorchAgent(mine).act(view, None)
    agents = [TorchAgent(mine, path=saved(one, tmp_path / str(id(one)))) for one in others]
    for agent, network in zip(agents, others, strict=True):
        assert (agent.act(view, None) == TorchAgent(network).act(view, None)).all()
    assert (TorchAgent(mine).act(view, None) == before).all()


class Forgetful(nn.Module):
    encoding = "moves"

    def __init__(self):
        super().__init__()
        self.scorer = MoveScorer(8)

    def forward(self, observations):
        return nn.functional.dropout(self.scorer(observations), 0.5, self.training)


@pytest.mark.parametrize(
    "wrap", [lambda net: net.forward, lambda net: lambda seen: net(seen), lambda net: partial(net)]
)
def test_dropout_is_off_however_the_module_is_reached(wrap):
    network, view = Forgetful(), midgame(steps=9).view()
    moves = TorchAgent(wrap(network), "moves").act(view, None)
    assert (moves == TorchAgent(network.scorer).act(view, None)).all()
    assert all(part.training for part in network.modules())


def test_a_network_that_gives_two_answers_to_one_input_is_refused():
    network = Forgetful()
    with pytest.raises(ValueError, match="two answers to one input"):
        TorchAgent(lambda seen: network.forward(seen), "moves").act(midgame(steps=9).view(), None)


@pytest.mark.parametrize("logit", [np.nan, -np.inf])
@pytest.mark.parametrize("temperature", [0, 1])
def test_logits_that_choose_nothing_are_refused(logit, temperature):
    agent = TorchAgent(lambda seen: torch.full((len(seen), 56), logit), temperature=temperature)
    for ask in (partial(agent.act, rng=np.random.default_rng(0)), agent.probabilities):
        with pytest.raises(ValueError, match="logits are NaN"):
            ask(midgame(steps=9).view())


def test_only_the_logits_of_legal_moves_count_and_infinity_is_certainty():
    view = ko.Batch(1, seed=0).view()
    logits = torch.tensor(np.where(view.action_mask(), 0, np.nan))
    logits[0, last := np.flatnonzero(view.action_mask())[-1]] = np.inf
    assert TorchAgent(lambda seen: logits, temperature=1).probabilities(view)[0, last] == 1


@pytest.mark.slow
@pytest.mark.parametrize("make", [lambda: nn.Linear(616, 56), Remembering, Forgetful])
def test_a_compiled_module_plays_as_the_module_does(make):
    network, view = make(), midgame(5, 9).view()
    agent = TorchAgent(torch.compile(network, backend="eager"))
    assert agent.preferences(view, None) == pytest.approx(
        TorchAgent(network).preferences(view, None)
    )


@pytest.mark.slow
def test_weights_fit_a_module_whether_or_not_either_is_compiled(tmp_path):
    trained, view = MoveScorer(8), midgame(5, 9).view()
    expected = TorchAgent(trained).preferences(view, None)
    forms = [lambda network: network, partial(torch.compile, backend="eager")]
    for number, (saved_as, loaded_as) in enumerate(product(forms, forms)):
        path = saved(saved_as(trained), tmp_path / str(number))
        agent = TorchAgent(loaded_as(MoveScorer(8)), path=path)
        assert agent.preferences(view, None) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.*trace")
def test_traced_networks_take_any_batch_size():
    few, many = (torch.tensor(midgame(games, 9).encode("moves")) for games in (3, 20))
    policy = MaskablePPO(MovePolicy, WhistVecEnv(2, encoding="moves")).policy

    class Choosing(nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = policy

        def forward(self, observations):
            return self.policy(observations, deterministic=True)[0]

    for network in (MoveScorer(8), MoveScorer(8, gated=True), Choosing()):
        assert torch.jit.trace(network, few)(many).equal(network(many))


def played():
    return collect(MoveScorer(4, 1), ko.Batch(2, seed=0), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: TorchAgent(3), "not a network"),
        (lambda: TorchAgent(MoveScorer(), any_rules="no"), "any_rules must be"),
        (lambda: TorchAgent(MoveScorer(), path=3), "path must name"),
        (lambda: TorchAgent(nn.Linear(5, 56)).prepare(ko.Rules()), "failed on the encoding flat"),
        (lambda: PolicyAgent(None), "path must name"),
        (lambda: MoveScorer("wide"), "width must be"),
        (lambda: MoveScorer().standardize(None), "gated=True"),
        (lambda: MoveScorer(depth=0), "depth must be"),
        (lambda: WhistVecEnv(2.5), "num_envs must be"),
        (lambda: WhistVecEnv(2).get_attr("rules", [2]), "indices must be"),
        (lambda: WhistVecEnv(2).set_opponents("random", np.array([True, False])), "indices must"),
        (lambda: collect(MoveScorer(), 8, np.random.default_rng()), "batch must be"),
        (lambda: collect(MoveScorer(), ko.Batch(8), 0), "rng must be"),
        (lambda: collect(MoveScorer, ko.Batch(8), np.random.default_rng()), "not a network"),
        (lambda: (one := played()).advantages(torch.zeros(len(one), 1)), "values must be"),
        (lambda: (one := played()).advantages(torch.zeros(len(one)), "high"), "gae_lambda must"),
        (lambda: train(3), "out must be"),
        (lambda: train("run", config={"steps": 1}), "config must be"),
        (lambda: train("run", resume="no"), "resume must be"),
        (lambda: train("run", progress=True), "progress must be"),
    ],
)
def test_a_wrong_argument_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_numpy_values_do_for_pythons():
    assert MoveScorer(np.int64(4), np.int8(1), np.str_("clues"), np.int64(57)).num_actions == 57
    envs = WhistVecEnv(np.int64(3), np.int64(2), seed=np.uint8(1))
    assert len(envs.get_attr("rules", np.array([0, -1]))) == 2
    assert len(envs.get_attr("rules", np.array(1))) == 1
    one = played()
    assert one.advantages(np.ones(len(one)), np.float32(0)).equal(
        one.advantages(torch.ones(len(one)), 0)
    )
