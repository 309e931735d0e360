"""Each recipe runs briefly, and we check the very data that its library learned from.

The envs raise on an illegal move. These run in an environment of their own: `make test-interop`.
"""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from helpers import ROOT

import knockout_env as ko


@pytest.fixture(autouse=True)
def recipes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    torch.set_num_threads(1)


def spy(monkeypatch, owner, name, note):
    """A list that gets `note(arguments, result)` for each call."""
    original, notes = getattr(owner, name), []

    def watched(*arguments, **options):
        result = original(*arguments, **options)
        notes.append(note(arguments, result))
        return result

    monkeypatch.setattr(owner, name, watched)
    return notes


def field(observations, name):
    return np.asarray(observations)[..., ko.OBSERVATION_LAYOUT[name]]


def check_one_seat(next_observations, masks, actions, rewards, terminated):
    alive = field(next_observations, "alive")
    lost, won = alive[:, 0] == 0, (alive[:, 0] == 1) & (alive.sum(axis=1) == 1)
    assert np.asarray(masks)[np.arange(len(actions)), actions].all()
    assert (terminated == lost | won).all()
    assert rewards == pytest.approx(won - lost / 3)
    assert won.any()
    assert lost.any()
    assert (~terminated & (alive.sum(axis=1) < 4)).any()  # play went on after a knock-out


def test_the_oldest_supported_gymnasium_is_in_use():
    assert gymnasium.__version__ == "1.2.2"


def test_tianshou(monkeypatch):
    import tianshou_dqn

    buffers = spy(monkeypatch, tianshou_dqn, "VectorReplayBuffer", lambda _, buffer: buffer)
    tianshou_dqn.train(2048, seed=0)
    data, _ = buffers[0].sample(0)
    check_one_seat(data.obs_next.obs, data.obs.mask, data.act, data.rew, data.terminated)


def test_rllib(monkeypatch):
    import rllib_masking  # first, because it turns off Ray's starting by itself

    ray = pytest.importorskip("ray")
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray must not be started"))
    runner = rllib_masking.SingleAgentEnvRunner
    samples = spy(monkeypatch, runner, "sample", lambda _, episodes: copy.deepcopy(episodes))
    rllib_masking.train(4096, seed=0)
    steps = [
        (
            episode.get_observations(n + 1)["observations"],
            episode.get_observations(n)["action_mask"],
            episode.get_actions(n),
            episode.get_rewards(n),
            episode.is_terminated and n == len(episode) - 1,
        )
        for episode in samples[-1]
        for n in range(len(episode))
    ]
    check_one_seat(*map(np.array, zip(*steps, strict=True)))
    assert not ray.is_initialized()


def test_torchrl(monkeypatch):
    import torchrl_selfplay

    games = spy(monkeypatch, torchrl_selfplay, "decisions_in", lambda given, kept: (*given, kept))
    torchrl_selfplay.train(1, seed=0)
    early_knockouts = 0
    for game, decisions in games:
        seen = game["next", "players", "observation", "observation"]
        alive = field(seen, "alive")[:, :, 0]  # (steps, seats): each seat's word on itself
        expected = np.where(alive[-1], 1, -1 / 3)
        assert alive[-1].sum() == 1
        assert game["next", "done"].flatten().tolist() == [False] * (len(game) - 1) + [True]
        assert game["next", "players", "reward"].sum(0).flatten().numpy() == pytest.approx(expected)

        movers = game["players", "mask"].int().argmax(dim=1)
        assert decisions["action_mask"][torch.arange(len(game)), decisions["action"]].all()
        assert decisions["value_target"].flatten().numpy() == pytest.approx(expected[movers])
        early_knockouts += alive[-2].sum() < 4
    assert early_knockouts
