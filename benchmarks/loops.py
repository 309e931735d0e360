"""The loops that are timed. Each function sets one up, and returns a call that does a little of
the work and says how many actions (or simulations) that was.

Unless it says otherwise, a loop takes an observation and a mask at each step, and plays uniformly
among the legal moves. `released.py` runs some of them on release 2.0.0 too.
"""

import random
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
from safetensors.numpy import load_file

import knockout_agents
import knockout_env as ko
from knockout_env.core import layout

OH_HELL = {"players": 4, "num_tricks_fixed": 7}
SIMULATIONS = 3000
ENCODINGS = sorted(ko.ENCODINGS)


def under_way(backend, games=4096, **options):
    """A batch whose games are at all stages, and its generator."""
    tables = ko.Batch(min(games, 2**16), 4, seed=0, backend=backend, autoreset=True, **options)
    rng = np.random.default_rng(0)
    for _ in range(150):
        tables.step(tables.random_actions(rng))
    return tables[np.arange(games) % len(tables)], rng  # copies soon go their own ways


def batch(backend, games=4096, **options):
    tables, rng = under_way(backend, games, **options)

    def run():
        tables.observe()
        tables.action_mask()
        tables.step(tables.random_actions(rng))
        return games

    return run


def bytes_only(games=4096):
    """The limit: allocate and fill arrays the size of the observations and masks, and no more."""
    shapes = [(games, ko.Batch(1).observe().shape[1]), (games, 56)]

    def run():
        for shape in shapes:
            np.full(shape, 1, np.int8)
        return games

    return run


def encoding(name):
    tables, _ = under_way("numba")
    return lambda: len(tables.encode(name))


def encoded_bytes(name, games=4096):
    """The limit for an encoding: allocate and fill an array of its size."""
    size = ko.Batch(1).encode(name).nbytes
    return lambda: len(np.full((games, size), 1, np.int8))


def memory_pass(threads, games=1_000_000):
    """What a second thread can gain from memory: add one to each word of a batch's state."""
    parts = np.split(np.ones((games, layout.WIDTH), np.int64), threads)
    pool = ThreadPoolExecutor(threads)

    def run():
        list(pool.map(lambda part: np.add(part, 1, out=part), parts))
        return games

    return run


def _any_of(mask):
    return random.choice(np.flatnonzero(mask))


def _warm_up(env):
    """Our env begins in plain Python, and turns to compiled code after a hundred games."""
    for seed in range(200):
        env.reset(seed=seed)


def aec(name, **options):
    env = pettingzoo.make("aec", name, **options)
    _warm_up(env)

    def run():
        env.reset()
        actions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(_any_of(observation["action_mask"]))
                actions += 1
        return actions

    return run


def one_seat(opponents="greedy"):
    """It counts the learner's actions alone. Three opponents move in between."""
    env = gymnasium.make("KnockoutWhist-v0", opponents=opponents)
    env.reset(seed=0)

    def run():
        _, info = env.reset()
        ended = False
        actions = 0
        while not ended:
            _, _, ended, _, info = env.step(_any_of(info["action_mask"]))
            actions += 1
        return actions

    return run


def against_champion():
    return one_seat("champion3")


def vector_env(games=256):
    """The learner's first legal action, since a uniform choice in NumPy costs as much as a step."""
    envs = gymnasium.make_vec("KnockoutWhist-v0", games)
    _, infos = envs.reset(seed=0)

    def run():
        nonlocal infos
        *_, infos = envs.step(infos["action_mask"].argmax(axis=1))
        return games

    return run


def sb3_vec_env(games=256):
    """As `vector_env`."""
    from knockout_train import WhistVecEnv

    envs = WhistVecEnv(games, seed=0)
    envs.reset()

    def run():
        envs.step(envs.action_masks().argmax(axis=1))
        return games

    return run


def _learning(policy, envs, steps, **options):
    """A whole run of MaskablePPO, from making the model to its last update."""
    from sb3_contrib import MaskablePPO

    return lambda: MaskablePPO(policy, envs, seed=0, **options).learn(steps).num_timesteps


def sb3_in_one_env():
    """With SB3's defaults."""
    return _learning("MlpPolicy", gymnasium.make("KnockoutWhist-v0"), 2048)


def sb3_in_many_envs():
    """The manual's recipe."""
    from knockout_train import MovePolicy, WhistVecEnv

    envs = WhistVecEnv(256, encoding="moves")
    return _learning(MovePolicy, envs, 8192, n_steps=32, batch_size=1024, n_epochs=2)


def champion_moves(name="champion3"):
    agent = ko.load_agent(name)
    view = under_way("numba")[0].view()
    return lambda: len(agent.act(view, None))


def champion_products(at_once=512):
    """The limit for `champion_moves`: only its matrix products, on inputs that stay in cache."""
    arrays = load_file(Path(knockout_agents.__file__).parent / "policy" / "champion3.safetensors")
    choices = under_way("numba")[0].action_mask().sum(axis=1)
    open_choices = choices[choices > 1]
    parts = np.array_split(open_choices, -(-len(open_choices) // at_once))
    products = []
    for name in filter(lambda name: name.endswith(".weight"), arrays):
        per_game = name.startswith(("situation", "gate", "shift"))
        rows = [len(part) if per_game else part.sum() for part in parts]
        weights = arrays[name].T.copy()
        inputs, outputs = (np.ones((max(rows), size), np.float32) for size in weights.shape)
        products += [(inputs[:count], weights, outputs[:count]) for count in rows]

    def run():
        for inputs, weights, outputs in products:
            np.matmul(inputs, weights, out=outputs)
        return len(choices)

    return run


def expert():
    """The same positions each time, at all stages of a game."""
    agent = ko.load_agent("expert")
    view = under_way("numba", 8)[0].view()
    return lambda: len(agent.act(view, np.random.default_rng(0)))


def exploit_by_search(games=16):
    def run():
        knockout_agents.exploit("champion3", method="search", games=games, worlds=64, minutes=60)
        return games

    return run


def command(*arguments):
    """A run of Python from start to end. Its clock is the CPU time of finished processes."""

    def run():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return 1

    run.clock = lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return run


def frames(mode):
    """A frame after each move of a game."""
    env = ko.env(4, render_mode=mode)
    _warm_up(env)

    def run():
        env.reset()
        drawn = 0
        while not env.terminations[env.agent_selection]:
            env.step(_any_of(env.last()[0]["action_mask"]))
            env.render()
            drawn += 1
        return drawn

    return run


def _dealt(game):
    state = game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(random.choice(state.legal_actions()))
    return state


def open_spiel():
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("oh_hell", OH_HELL)
    # This fills a NumPy buffer in place, many times quicker than information_state_tensor().
    observation = make_observation(game, pyspiel.IIGObservationType(perfect_recall=True))

    def run():
        state = _dealt(game)
        actions = 0
        while not state.is_terminal():
            observation.set_from(state, state.current_player())
            state.legal_actions_mask()
            state.apply_action(random.choice(state.legal_actions()))
            actions += 1
        return actions

    return run


def rlcard_bridge():
    import rlcard

    env = rlcard.make("bridge", {"seed": 0})

    def run():
        state, _ = env.reset()
        actions = 0
        while not env.is_over():
            state, _ = env.step(random.choice(list(state["legal_actions"])))
            actions += 1
        return actions

    return run


def pgx_leduc(games=4096):
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    env = pgx.make("leduc_holdem")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state, key):
        key, choose, deal = jax.random.split(key, 3)
        actions = act_randomly(choose, state.legal_action_mask)
        return step(state, actions, jax.random.split(deal, games)), key

    carried = jax.vmap(env.init)(jax.random.split(jax.random.key(0), games)), jax.random.key(1)

    def run():
        nonlocal carried
        carried = jax.block_until_ready(advance(*carried))
        return games

    return run


def ismcts():
    """Searches from each position with a choice in a four-player, seven-card round."""
    agent = ko.load_agent(f"ismcts:simulations={SIMULATIONS}")
    rng = np.random.default_rng(0)
    env = ko.env(4)

    def run():
        env.reset()
        searches = 0
        for _ in range(28):
            view = env.view()
            searches += view.action_mask().sum() > 1
            env.step(agent.act(view, rng)[0])
        return searches * SIMULATIONS

    return run


def open_spiel_ismcts():
    """The same, over the card play of `oh_hell`."""
    import pyspiel

    game = pyspiel.load_game("oh_hell", OH_HELL)
    bot = pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 2.0, SIMULATIONS)

    def run():
        state = _dealt(game)
        searches = 0
        for _ in range(4):  # the bids
            state.apply_action(random.choice(state.legal_actions()))
        while not state.is_terminal():
            legal = state.legal_actions()
            searches += len(legal) > 1
            state.apply_action(bot.step(state) if len(legal) > 1 else legal[0])
        return searches * SIMULATIONS

    return run
