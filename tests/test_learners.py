"""Each learner's update, on a problem so small that its right answer is known."""

import numpy as np
import pytest
import torch
from torch import nn

import knockout_env as ko
from knockout_agents import rollout
from knockout_train.playing.forks import Forks
from knockout_train.runs.inputs import Inputs
from knockout_train.runs.process_group import ProcessGroup
from knockout_train.runs.settings_checks import settings_from
from knockout_train.selfplay.ppo import Experience
from knockout_train.selfplay.rollout import standardized
from knockout_train.selfplay.soap import Soap
from knockout_train.training import LEARNERS


class SameLogits(nn.Module):
    def __init__(self, logits):
        super().__init__()
        self.logits = nn.Parameter(torch.as_tensor(logits, dtype=torch.float32))

    def forward(self, observations):
        return self.logits.expand(len(observations), -1)


def learner(algo, logits, entropy=0.0, **settings):
    """It is found as `train` finds it, so a wrong entry in the table of learners shows too."""
    given = {"algo": algo, "network": "<SameLogits>", "optimizer": "adam", "minibatches": 1}
    kind = LEARNERS[algo]
    settings = settings_from(given | {"epochs": 100, "entropy": entropy} | settings, kind.Settings)
    made = kind(settings, Inputs(network=SameLogits(logits)), ProcessGroup())
    made.entropy_coefficient = entropy
    return made


def one_choice(learner, first_share):
    """Two moves, played as often as the policy plays them, with advantages of 1 and -1."""
    action = (torch.arange(10) >= 10 * first_share).long()
    return Experience(
        observation=torch.zeros(10, 1),
        legal=torch.ones(10, 2, dtype=torch.bool),
        seat=torch.zeros(10),
        action=action,
        log_prob=torch.tensor([first_share, 1 - first_share]).log()[action],
        situation=torch.zeros(10, learner.critic.situation.in_features),
        playouts=torch.zeros(10, 6),
        value=torch.zeros(10),
        advantage=1.0 - 2 * action,
    )


def descend_plainly(learner, step_size):
    learner.optimizer = torch.optim.SGD(learner.policy.parameters(), step_size)


@pytest.mark.parametrize("clip", [0.1, 0.3])
def test_ppo_changes_a_probability_as_far_as_its_clipping_range_and_no_further(clip):
    ppo = learner("selfplay", [0, 0], clip=clip)
    descend_plainly(ppo, 0.01)
    ppo.improve([one_choice(ppo, 0.5)])
    assert ppo.policy.logits.softmax(dim=0)[0].item() == pytest.approx((1 + clip) / 2, abs=0.003)


def test_mirror_descent_reaches_the_closed_form_of_its_update():
    """With step size 2 and a uniform magnet, that is (policy * exp(2 A)) ** (1 / (1 + 2 alpha))."""
    before, alpha = np.array([0.2, 0.8]), 0.5
    mmd = learner("mmd", np.log(before), entropy=alpha)
    descend_plainly(mmd, 1.0)
    mmd.improve([one_choice(mmd, 0.2)])
    odds = (before * np.exp([2, -2])) ** (1 / (1 + 2 * alpha))
    assert mmd.policy.logits.softmax(dim=0).tolist() == pytest.approx(odds / odds.sum(), abs=1e-3)


def forks_of(made, weight, gain):
    tables = (torch.tensor(table, dtype=torch.float32) for table in (weight, gain))
    return Forks(*torch.zeros(3, len(made), 1), torch.tensor(made)[:, None], *tables)


def test_vines_fit_the_lead_of_a_logit_to_the_weighted_mean_of_its_gains():
    vine = learner("vine", [0, 0], entropy=0.5)
    descend_plainly(vine, 0.2)
    vine.improve([forks_of([0, 1], weight=[[0, 3], [1, 0]], gain=[[0, -0.14], [-0.07, 0]])])
    mean_gain = (3 * 0.14 - 0.07) / 4
    assert -vine.policy.logits.diff().item() == pytest.approx(mean_gain / 0.07 / 0.5, abs=1e-3)


@pytest.mark.parametrize("forks", [0.5, 3, 100])
def test_a_vines_weights_count_each_pair_of_moves_by_the_product_of_their_probabilities(forks):
    games, probs = 6000, [0.6, 0.3, 0.1]
    made = np.random.default_rng(1).choice(3, games, p=probs)
    logits = np.tile(np.log(probs, dtype=np.float32), (games, 1))
    weights = learner("vine", [0], forks=forks).second_moves(made, logits)
    for one, other in [(0, 1), (0, 2), (1, 2)]:
        total = weights[made == one, other].sum() + weights[made == other, one].sum()
        assert total / games == pytest.approx(probs[one] * probs[other], rel=0.2)


def test_rollouts_fit_the_logits_to_the_advantages_even_of_a_move_that_is_never_made():
    """The moves are worth 0, 1 and 3, give or take noise, and the last starts far behind."""
    iteration = learner("rollout", [0, 0, -20], entropy=0.5)
    descend_plainly(iteration, 2.0)
    weight, gain = [[0, 1, 1], [0, 1, 1], [1, 0, 0]], [[0, 1.5, 2], [0, 0.5, 4], [-1, 0, 0]]
    iteration.improve([forks_of([0, 0, 1], weight, gain)])
    logits = iteration.policy.logits
    assert (0.5 * (logits - logits[0])).tolist() == pytest.approx([0, 1, 3], abs=1e-3)


def test_rollouts_try_a_move_less_often_the_further_it_trails_but_never_an_illegal_one():
    logits = np.tile(np.float32([0, 0, -1.5, -4.5, -np.inf]), (4000, 1))
    tried = learner("rollout", [0], entropy=0.1).other_moves(np.zeros(4000, int), logits)
    assert tried.mean(axis=0) == pytest.approx([0, 1, 0.5, 0.1, 0], abs=0.02)


@pytest.mark.slow
def test_a_forks_gain_is_what_its_move_changes_in_the_true_deal():
    """The policy is so sure of the highest action that it is the same in any line."""

    class Highest:
        def act(self, view, rng):
            return (view.action_mask() * np.arange(56)).argmax(axis=1)

    batch, rng = ko.Batch(50, 3, seed=0), np.random.default_rng(0)
    sure = learner("rollout", 100 * np.arange(56), entropy=1e-9)
    forks = sure.forked(batch, sure.other_moves).forks
    games, lowest = np.arange(50), batch.action_mask().argmax(axis=1)
    other, own = (rollout(batch, Highest(), rng, first=first) for first in (lowest, None))
    gains = (other - own)[games, batch.current_player]
    assert gains.any()
    assert forks.gain[games, lowest].tolist() == pytest.approx(gains, abs=1e-6)


@pytest.mark.slow
def test_rollouts_measure_gains_in_standard_deviations_of_their_own_kind_of_decision():
    uniform = learner("rollout", np.zeros(56), entropy=0.1)
    played = uniform.forked(ko.Batch(400, 2, seed=0), uniform.other_moves)

    def deviations(forks):
        kinds = played.view.round == 1, played.view.trump < 0
        return [forks.gain[kind][forks.weight[kind] > 0].square().mean().sqrt() for kind in kinds]

    cards, calls = deviations(played.forks)
    assert calls > 2 * cards
    assert deviations(*standardized([played])) == pytest.approx([1, 1], abs=0.15)


def test_both_lines_of_a_fork_draw_the_same_random_numbers():
    """The policy is uniform, so a fork of the move that was made repeats it only if they do."""
    uniform = learner("rollout", np.zeros(56), entropy=0.1)

    def the_move_made(made, logits):
        return np.eye(56, dtype=np.float32)[made]

    forks = uniform.forked(ko.Batch(20, 3, seed=0), the_move_made).forks
    assert forks.weight.sum() > 300
    assert forks.gain.abs().max() < 1e-6
    assert uniform.forked(ko.Batch(20, 3, seed=0), uniform.other_moves).forks.gain.any()


def test_the_entropy_bonus_falls_to_a_tenth():
    vine = learner("vine", np.zeros(56), entropy=0.5, players=2, hand_size=2, games=4, epochs=1)
    for remaining, bonus in [(1, 0.5), (0.5, 0.275), (0, 0.05)]:
        vine.update(remaining)
        assert vine.entropy_coefficient == pytest.approx(bonus)


@pytest.mark.parametrize(("algo", "share"), [("vine", 2 / 3), ("rollout", 8 / 9)])
def test_a_table_gets_games_in_inverse_proportion_to_their_cost(algo, share):
    of_two, of_four = learner(algo, [0], entropy=0.1, players=[2, 4]).deal(9000)
    assert len(of_two) + len(of_four) == 9000
    assert len(of_two) == pytest.approx(9000 * share, rel=0.03)


class NoDoubles(torch.Tensor):
    """As on Apple's GPUs."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        result = super().__torch_function__(function, types, arguments, options)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        if isinstance(result, cls) and function.__name__ != "__get__":
            assert result.dtype != torch.float64
        return result


def test_soap_needs_no_doubles_on_its_device():
    weight = torch.eye(3).as_subclass(NoDoubles)
    assert (trained(Soap, weight, lambda weight, step: weight + 1, 2) != weight).any()


def trained(optimizer, weight, gradient_of, steps):
    weight = weight.clone()
    descent = optimizer([weight], lr=0.01)
    for step in range(steps):
        weight.grad = gradient_of(weight, step)
        descent.step()
    return weight


def adam(parameters, lr):
    return torch.optim.Adam(parameters, lr, betas=(0.9, 0.99), eps=1e-7)


def test_soap_is_adam_for_a_vector():
    noise = torch.tensor(np.random.default_rng(0).normal(size=(50, 5)))
    soap, plain = (
        trained(one, noise[0], lambda weight, step: weight + noise[step], 50)
        for one in (Soap, adam)
    )
    assert soap.tolist() == pytest.approx(plain.tolist())


def test_soap_unlike_adam_takes_the_same_path_in_any_basis():
    rng = np.random.default_rng(0)
    noise = torch.tensor(rng.normal(size=(90, 4, 4)))  # long enough for two new bases
    left, right = (torch.tensor(np.linalg.qr(rng.normal(size=(4, 4)))[0]) for _ in range(2))

    def gap(optimizer):
        straight = trained(optimizer, noise[-1], lambda weight, step: weight + noise[step], 90)
        turned = trained(
            optimizer,
            left @ noise[-1] @ right,
            lambda weight, step: weight + left @ noise[step] @ right,
            90,
        )
        return (left @ straight @ right - turned).abs().max()

    assert gap(Soap) < 1e-6 < 0.01 < gap(adam)
