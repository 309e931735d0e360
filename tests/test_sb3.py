"""A Stable-Baselines3 model plays as it does in its own env, or is refused."""

import array
import json
import pickle
from collections import deque
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium import wrappers as gym
from helpers import SAMPLES, midgame
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import vec_env as vec
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
from torch import nn

import knockout_env as ko
from knockout_train import MovePolicy, TorchAgent, WhistVecEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*forfeit")

QUICK = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, "seed": 0}
LSTM = {"policy_kwargs": {"lstm_hidden_size": 8, "n_lstm_layers": 2, "net_arch": []}}
SHORT = {"num_players": 2, "hand_size": 3}  # so that episodes end and begin within a test
ASKS = "env=.*encoding="


def assert_plays_as_in_its_env(model, agent=None, steps=9):
    """Compares the probabilities of the legal moves, since a best move may be any of a tie."""
    agent, envs, rng = agent or TorchAgent(model), model.env, np.random.default_rng(0)
    seen, state, starts = envs.reset(), None, np.ones(2, bool)
    for _ in range(steps):
        views = envs.env_method("view")
        legal = np.concatenate([view.action_mask() for view in views]) == 1
        with torch.no_grad():
            given = model.policy.obs_to_tensor(seen)[0]
            if isinstance(model, DQN):
                logits = model.q_net(given)
            elif isinstance(model, RecurrentPPO):
                memory = tuple(map(torch.tensor, state or np.zeros((2, 2, 2, 8), np.float32)))
                moves, _ = model.policy.get_distribution(given, memory, torch.tensor(starts) * 1.0)
                logits, state = moves.distribution.logits, model.predict(seen, state, starts)[1]
            else:
                masks = [legal] if isinstance(model, MaskablePPO) else []
                logits = model.policy.get_distribution(given, *masks).distribution.logits
        theirs = logits.where(torch.tensor(legal), -np.inf).softmax(dim=1).numpy()
        ours = np.concatenate([agent.preferences(view, rng) for view in views])
        assert ours == pytest.approx(theirs, abs=1e-4)
        seen, _, starts, _ = envs.step((legal * rng.random(legal.shape)).argmax(axis=1))


def model_in(envs):
    """Untrained, but with opinions, and with statistics for any VecNormalize."""
    is_dict = isinstance(envs.observation_space, gymnasium.spaces.Dict)
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    model = PPO(policy, envs, policy_kwargs={"net_arch": [8], "ortho_init": False}, **QUICK)
    model.env.reset()
    for _ in range(4):
        model.env.step(np.argmax(envs.env_method("action_masks"), axis=1))
    while isinstance(envs, vec.VecEnvWrapper):
        envs.training, envs = False, envs.venv
    with torch.no_grad():
        model.policy.action_net.weight *= 20
    return model


def changed(seen):
    """Within the same bounds, and still in whole numbers."""
    if isinstance(seen, dict):
        return {key: changed(part) for key, part in seen.items()}
    return seen * (np.arange(seen.shape[-1]) % 2).astype(seen.dtype)


class Stepping(gymnasium.Wrapper):
    """It changes the observations without being an ObservationWrapper."""

    def step(self, action):
        seen, *rest = self.env.step(action)
        return changed(seen), *rest


class OwnMonitor(Stepping, Monitor): ...


class OwnEnv(ko.OneSeatEnv):
    def step(self, action):
        seen, *rest = super().step(action)
        return changed(seen), *rest


class OwnVecEnv(WhistVecEnv):
    def step_wait(self):
        seen, *rest = super().step_wait()
        return changed(seen), *rest


class Shaping(vec.VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        seen, rewards, *rest = self.venv.step_wait()
        return seen, 2 * rewards, *rest


class Changing(Shaping):
    def reset(self):
        return changed(self.venv.reset())

    def step_wait(self):
        seen, *rest = self.venv.step_wait()
        return changed(seen), *rest


class OwnNormalize(vec.VecNormalize):
    def normalize_obs(self, seen):
        return changed(seen)


SINGLE = {
    "mask": ko.MaskInObservation,
    "frames": partial(gym.FrameStackObservation, stack_size=2),
    "zero frames": partial(gym.FrameStackObservation, stack_size=3, padding_type="zero"),
    "monitor": Monitor,
    "limit": partial(gym.TimeLimit, max_episode_steps=4),
    "reward": partial(gym.TransformReward, func=abs),
    "masker": partial(ActionMasker, action_mask_fn=lambda env: env.unwrapped.action_masks()),
    "?own frames": lambda env: gym.FrameStackObservation(
        env, 2, padding_type=env.observation_space.sample()
    ),
    "?transform": partial(gym.TransformObservation, func=changed, observation_space=None),
    "?normalize": gym.NormalizeObservation,
    "?stepping": Stepping,
    "?own monitor": OwnMonitor,
}
VECTOR = {
    "VecNormalize": partial(vec.VecNormalize, clip_obs=2),
    "rewards only": partial(vec.VecNormalize, norm_obs=False),
    "VecFrameStack": partial(vec.VecFrameStack, n_stack=2),
    "channels first": partial(vec.VecFrameStack, n_stack=3, channels_order="first"),
    "VecMonitor": vec.VecMonitor,
    "VecCheckNan": vec.VecCheckNan,
    "?changing": Changing,
    "?own normalize": OwnNormalize,
}
STACKS = {"frames", "zero frames", "VecFrameStack", "channels first"}


def wrapped(names, encoding="flat", kind=vec.DummyVecEnv):
    def single():
        env = (OwnEnv if "?own env" in names else ko.OneSeatEnv)(encoding=encoding, **SHORT)
        for name in filter(SINGLE.get, names):
            env = SINGLE[name](env)
        return env

    if {"?own env", *SINGLE} & set(names):
        envs = kind([single] * 2)
    else:
        envs = (OwnVecEnv if "?own VecEnv" in names else WhistVecEnv)(2, encoding=encoding, **SHORT)
    for name in filter(VECTOR.get, names):
        envs = VECTOR[name](envs)
    return envs


def plays_alike_or_is_refused(names, encoding):
    try:
        model = model_in(wrapped(names, encoding))
    except (AssertionError, NotImplementedError, TypeError, ValueError):
        return "impossible"  # the libraries themselves do not take this stack
    try:
        agent = TorchAgent(model)
    except ValueError:
        stacks_twice = len([name for name in names if "frames" in name]) > 1
        stacks_a_mask = "mask" in names and STACKS & set(names[names.index("mask") :])
        assert "?" in "".join(names) or stacks_twice or stacks_a_mask, names
        return "refused"
    assert_plays_as_in_its_env(model, agent)
    return "played"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("encoding", ["flat", "history"])
def test_any_stack_of_wrappers_is_played_as_trained_or_refused(encoding):
    names = ["?own env", "?own VecEnv", *SINGLE, *VECTOR]
    known = [name for name in names if "?" not in name]
    rng = np.random.default_rng(len(encoding))
    stacks = [[name] for name in names]
    stacks += [rng.choice(known, size).tolist() for size in (2, 3, 4) * 12]
    stacks += [rng.choice(names[2:], 3).tolist() for _ in range(20)]
    in_order = [sorted(stack, key=VECTOR.__contains__) for stack in stacks]
    outcomes = [plays_alike_or_is_refused(stack, encoding) for stack in in_order]
    assert min(outcomes.count("played"), outcomes.count("refused")) > 20


@pytest.mark.parametrize(
    "names", [["?normalize", "mask"], ["mask", "?transform"], ["mask", "frames"], ["frames"] * 2]
)
def test_what_cannot_be_read_is_refused_with_what_to_pass_instead(names):
    model = model_in(wrapped(names))
    with pytest.raises(ValueError, match=ASKS):
        TorchAgent(model)
    with pytest.raises(ValueError, match=ASKS):
        TorchAgent(model, "flat").prepare(ko.Rules(**SHORT))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])
@pytest.mark.parametrize("names", [[], ["VecNormalize"], ["?transform"], ["VecFrameStack"]])
def test_a_file_or_a_policy_alone_does_not_show_how_the_model_saw_the_game(algorithm, names):
    envs = wrapped(names)
    options = {"buffer_size": 100} if algorithm is DQN else QUICK
    algorithm("MlpPolicy", envs, **options).learn(16).save("model.zip")
    envs.training = False
    alone, with_env = algorithm.load("model.zip"), algorithm.load("model.zip", envs)
    for unknown in (alone, with_env.policy):
        with pytest.raises(ValueError, match=f"without its env.*{ASKS}"):
            TorchAgent(unknown)
    if not names:
        assert_plays_as_in_its_env(with_env, TorchAgent(alone, "flat"))
    if names != ["?transform"]:
        assert_plays_as_in_its_env(with_env, pickle.loads(pickle.dumps(TorchAgent(with_env))))


class Changed:
    def space(self, rules):
        return ko.ENCODINGS["flat"].space(rules)

    def encode(self, view):
        return changed(view.observe())


def test_a_model_whose_file_shows_that_it_was_normalized_is_refused_without_its_statistics():
    envs = vec.VecNormalize(WhistVecEnv(2, seed=0))
    MaskablePPO("MlpPolicy", envs, **QUICK).learn(16).save("model.zip")
    for env, encoding in ((WhistVecEnv(2), None), (None, "flat")):
        with pytest.raises(ValueError, match="under a VecNormalize that it lacks"):
            TorchAgent(MaskablePPO.load("model.zip", env), encoding)
    assert_plays_as_in_its_env(MaskablePPO.load("model.zip", envs))


def test_an_encoding_stands_for_unknown_wrappers_if_no_known_one_is_inside_them():
    for names in (["?transform", "VecNormalize"], ["VecMonitor", "?changing", "VecFrameStack"]):
        model = model_in(wrapped(names))
        assert_plays_as_in_its_env(model, TorchAgent(model, Changed()))
    with pytest.raises(ValueError, match="through Shaping"):
        TorchAgent(model_in(Shaping(wrapped(["VecNormalize"]))), "flat")


class Picture:
    def space(self, rules):
        return gymnasium.spaces.Box(0, 255, (13, 4, 1), np.uint8)

    def encode(self, view):
        return 255 * view.hand.reshape(-1, 13, 4, 1)


@pytest.mark.parametrize("encoding", [Changed(), Picture()])
def test_a_models_own_encoding_is_taken_from_its_env(encoding):
    assert_plays_as_in_its_env(model_in(wrapped([], encoding)))


@pytest.mark.slow
def test_wrappers_in_other_processes_are_read_too():
    forked = partial(vec.SubprocVecEnv, start_method="fork")
    known = model_in(wrapped(["frames", "mask", "monitor", "VecNormalize"], "moves", forked))
    unknown = model_in(wrapped(["?transform", "monitor"], "flat", forked))
    try:
        assert_plays_as_in_its_env(known)
        with pytest.raises(ValueError, match="TransformObservation"):
            TorchAgent(unknown)
    finally:
        known.env.close()
        unknown.env.close()
    with pytest.raises(ValueError, match="closed"):
        TorchAgent(known)


@pytest.mark.slow
@pytest.mark.parametrize("names", [[], ["VecFrameStack", "VecNormalize"], ["mask"]])
def test_a_recurrent_model_plays_as_it_does_in_its_env(names):
    policy = "MultiInputLstmPolicy" if "mask" in names else "MlpLstmPolicy"
    envs = wrapped(names) if names else WhistVecEnv(2, dogs_life=True, seat=None)
    model = RecurrentPPO(policy, envs, **LSTM, **QUICK).learn(16)
    envs.training = False
    with torch.no_grad():
        model.policy.action_net.weight *= 100  # a new model's moves are all but uniform
    assert_plays_as_in_its_env(model, steps=25)


def test_a_model_of_another_game_is_refused():
    with pytest.raises(ValueError, match="CartPole"):
        TorchAgent(PPO("MlpPolicy", "CartPole-v1"))
    with pytest.raises(ValueError, match="cannot seat this PPO"):
        TorchAgent(PPO("MlpPolicy", "Pendulum-v1"))


def test_wrapped_models_that_release_2_0_pickled_make_the_moves_that_they_made():
    folder = SAMPLES / "wrapped-sb3-2.0"
    views = [midgame(25, steps).view() for steps in (1, 9, 28, 34)]
    moves = {
        name: " ".join(ko.Move(action) for view in views for action in agent.act(view, None))
        for name, agent in pickle.loads((folder / "agents.pickle").read_bytes()).items()
    }
    assert moves == json.loads((folder / "moves.json").read_text())


@pytest.mark.slow
def test_the_move_policy_plays_as_it_does_under_vec_normalize():
    envs = vec.VecNormalize(WhistVecEnv(2, encoding="clues"))
    assert_plays_as_in_its_env(MaskablePPO(MovePolicy, envs, **QUICK).learn(32))


def test_the_move_policy_scores_the_right_actions_when_their_ids_are_normalized():
    envs = WhistVecEnv(2, encoding="moves", dogs_life=True)
    policy, view = MaskablePPO(MovePolicy, envs).policy, midgame(steps=31, dogs_life=True).view()
    seen, masks = torch.tensor(view.encode("moves")), view.action_mask()
    scaled = seen.clone()
    scaled[:, -7:] = (scaled[:, -7:] - 20.5) / 17
    actions = torch.tensor(masks.argmax(axis=1))
    for ask in (
        lambda given: policy.get_distribution(given, masks).distribution.logits,
        lambda given: policy.evaluate_actions(given, actions, torch.tensor(masks))[1],
        lambda given: policy(given, True, masks)[0],
    ):
        assert ask(scaled).equal(ask(seen))
    with pytest.raises(ValueError, match="needs action_masks"):
        policy.predict(scaled.numpy())


def move_model(**policy_kwargs):
    envs = WhistVecEnv(2, encoding="moves")
    return MaskablePPO(MovePolicy, envs, policy_kwargs=policy_kwargs, **QUICK)


def logits_of(policy):
    seen = torch.tensor(midgame(5, 9).encode("moves"))
    return policy.get_distribution(seen).distribution.logits


def test_the_move_policy_uses_its_activation_and_keeps_it_in_every_kind_of_file():
    model = move_model(activation_fn=nn.Tanh, net_arch=(8,)).learn(16)
    scorer = model.policy.mlp_extractor.scorer
    seen = torch.tensor(midgame(1, 9).encode("moves"))
    parts = ko.ENCODINGS["moves"].split(seen[0])
    hidden = scorer.move(parts["moves"][0]) + scorer.situation(parts["situation"])
    by_hand = scorer.layers[0](hidden.tanh())
    assert scorer(seen)[0, int(parts["actions"][0])].item() == pytest.approx(by_hand.item(), 1e-4)
    assert not any(isinstance(part, nn.ReLU) for part in model.policy.modules())

    model.save("model.zip")
    model.policy.save("policy.pt")
    reloaded = MaskablePPO.load("model.zip").policy, MovePolicy.load("policy.pt")
    for policy in (*reloaded, pickle.loads(pickle.dumps(model.policy))):
        assert logits_of(policy).equal(logits_of(model.policy))


def test_a_model_whose_activation_release_2_0_ignored_plays_and_learns_as_it_did():
    folder = SAMPLES / "wrapped-sb3-2.0"
    model = MaskablePPO.load(folder / "ignored-tanh.zip", WhistVecEnv(2, encoding="moves"))
    expected = torch.tensor(json.loads((folder / "ignored-tanh.json").read_text()))
    assert logits_of(model.policy)[0].allclose(expected, atol=1e-5)
    model.learn(16).save("again.zip")
    assert not logits_of(model.policy)[0].allclose(expected, atol=1e-5)
    assert logits_of(MaskablePPO.load("again.zip").policy).equal(logits_of(model.policy))


class Narrowing(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 8)

    def forward(self, seen):
        return seen[:, :8]


class Scaling(FlattenExtractor):
    def forward(self, seen):
        return seen / 2


@pytest.mark.parametrize(
    "options",
    [
        {"features_extractor_class": Narrowing},
        {"features_extractor_class": Scaling},
        {"net_arch": {"pi": [8], "vf": [8]}},
        {"net_arch": [8, 4]},
        {"net_arch": []},
    ],
)
def test_the_move_policy_refuses_what_it_cannot_follow(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        move_model(**options)


def test_the_move_policy_follows_sb3s_other_options():
    policy = (
        move_model(
            ortho_init=True,
            share_features_extractor=False,
            optimizer_class=torch.optim.SGD,
            optimizer_kwargs={"momentum": 0.5},
        )
        .learn(16)
        .policy
    )
    assert (type(policy.optimizer), policy.optimizer.defaults["momentum"]) == (torch.optim.SGD, 0.5)
    weight = policy.mlp_extractor.scorer.layers[0].weight
    assert (weight @ weight.T).allclose(2 * torch.eye(64), atol=0.01)


@pytest.mark.slow
def test_a_model_whose_policy_is_compiled_plays_as_it_does_in_its_env():
    model = model_in(wrapped(["VecNormalize"]))
    model.policy = torch.compile(model.policy, backend="eager")
    assert_plays_as_in_its_env(model)


@pytest.mark.parametrize(
    "kind",
    [
        *(list, tuple, set, deque, iter, dict.fromkeys, partial(array.array, "q")),
        *(np.array, pd.Series, pd.Index, torch.tensor, lambda indices: [*torch.tensor(indices)]),
    ],
)
def test_the_vec_envs_methods_take_indices_of_any_kind(kind):
    envs = vec.VecMonitor(WhistVecEnv(4, seed=0))
    envs.reset()
    envs.set_attr("note", "even")
    envs.set_attr("note", "odd", kind([1, 3]))
    assert envs.get_attr("note") == ["even", "odd"] * 2
    assert envs.get_attr("note", kind([0, 1])) == ["even", "odd"]
    masks = envs.env_method("action_masks", indices=kind([1, 2]))
    assert np.array_equal(masks, envs.action_masks()[1:3])
    assert envs.env_method("set_opponents", "random", indices=kind([0, 1])) == [None, None]
    assert envs.env_is_wrapped(Monitor, kind([0, 1])) == [False, False]


@pytest.mark.parametrize("kind", [int, np.uint8, np.array, torch.tensor])
def test_the_vec_env_takes_a_seed_or_an_index_of_any_kind(kind):
    envs = WhistVecEnv(3)
    assert envs.seed(kind(254)) == [254, 255, 256]
    assert (envs.reset() == WhistVecEnv(3, seed=254).reset()).all()
    assert envs.get_attr("rules", kind(2)) == [envs.rules]


@pytest.mark.parametrize("seed", [-1, 1.5, "1", [1, 2], True, 2**63 - 1])
def test_a_bad_seed_is_refused_when_it_is_given(seed):
    with pytest.raises(ValueError, match="seed must be"):
        WhistVecEnv(2).seed(seed)


def test_gymnasiums_methods_for_attributes_answer_as_they_do_in_sb3s_own_vec_env():
    calls = [
        ("has_wrapper_attr", ["note"], {}),
        ("set_wrapper_attr", ["note", 1], {"force": False}),
        ("set_wrapper_attr", ["note", 2], {}),
        ("set_wrapper_attr", ["note", 3], {"force": False}),
        ("get_wrapper_attr", [], {"name": "note"}),
        ("has_wrapper_attr", ["rules"], {}),
    ]
    ours, theirs = wrapped([]), wrapped(["monitor"])
    for name, arguments, options in calls:
        answers = [envs.env_method(name, *arguments, **options) for envs in (ours, theirs)]
        assert answers[0] == answers[1], name
