"""What users store, and playing on from it, down to one checksum of all that they would see."""

import functools
from zlib import crc32

import gymnasium
import numpy as np
import torch
from helpers import SAMPLES, midgame, play_randomly, random_action, random_game
from sb3_contrib import MaskablePPO

import knockout_agents as ka
import knockout_env as ko
import knockout_train as kt

PLAYERS = ["heuristic", "montecarlo:worlds=20", "ismcts:simulations=100", "champion"]
PLAYERS += ["run-1/selfplay", "run-1/maskable-ppo", "pickles-1/model.zip"]


def choices_of(name):
    """A player's moves in some positions of the first two rounds, as text."""
    chosen = []
    for steps in (4, 9, 28, 34):
        view = midgame(25, steps).view()
        if name.endswith(".zip"):
            model = MaskablePPO.load(SAMPLES / name)
            actions, _ = model.predict(
                view.observe(), action_masks=view.action_mask(), deterministic=True
            )
        else:
            agent = ko.load_agent(SAMPLES / name if "/" in name else name)
            actions = agent.act(view, np.random.default_rng(0))
        chosen += map(ko.Move, actions)
    return " ".join(chosen)


def play_on(stored):
    checksum = 0
    for seen in _what_follows(stored, np.random.default_rng(0)):
        seen = list(seen.encode()) if isinstance(seen, str) else seen
        checksum = crc32(np.asarray(seen, np.float32).tobytes(), checksum)
    return checksum


def _what_follows(stored, rng):
    kind = type(stored).__name__
    if isinstance(stored, list):
        for one in stored:
            yield from _what_follows(one, rng)
    elif isinstance(stored, functools.partial):
        yield f"{stored.func.__name__} {stored.keywords}"
    elif isinstance(stored, ko.Rules):
        yield f"{stored.num_players} {stored.hand_size} {stored.lead} {stored.dogs_life}"
    elif isinstance(stored, ko.Move):
        yield f"{stored} {stored.id} {stored.rank} {stored.suit}"
    elif isinstance(stored, ko.IllegalActionError | ka.BotError):
        yield f"{kind} {stored} {vars(stored)}"
    elif kind == "Events":
        yield from vars(stored).values()
    elif isinstance(stored, ka.Turn):
        yield f"{stored.hand} {stored.legal} {stored.played} {stored.rng.integers(1000)}"
    elif isinstance(stored, MaskablePPO):
        view = midgame().view()
        flat = stored.observation_space.shape == (616,)
        seen = view.observe() if flat else view.encode("moves")
        yield stored.predict(seen, action_masks=view.action_mask(), deterministic=True)[0]
    elif isinstance(stored, torch.nn.Module):
        seen = torch.as_tensor(midgame().encode("moves"))
        logits = stored.get_distribution(seen).distribution.logits if "Policy" in kind else None
        yield (stored(seen) if logits is None else logits).argmax(1)
    elif hasattr(stored, "act"):
        rules = vars(stored.rules) if hasattr(stored, "rules") else {}
        yield stored.act(midgame(12, 0 if rules else 9, **rules).view(), rng)
        yield getattr(stored, "note", "")
    elif hasattr(stored, "split"):
        yield f"{stored.version} {stored.space(ko.Rules()).shape}"
    elif isinstance(stored, ko.View):
        yield from (stored.observe(), ko.load_agent("heuristic").act(stored, rng))
    elif isinstance(stored, ko.Batch):
        for _ in range(150):
            yield from (stored.observe(), *stored.step(stored.random_actions(rng)))
    elif kind == "Trajectories":
        yield from (stored.action, stored.seat, stored.positions.encode("history"))
    elif kind == "Dataset":
        stored.path = SAMPLES / stored.path.name
        yield from (str(stored[1]), next(stored.batches(50, seed=0))["observation"])
    elif kind == "WhistGame":
        yield from _what_follows(stored.new_initial_state(), rng)
    elif kind == "WhistState":
        while not stored.is_terminal():
            stored.apply_action(int(rng.choice(stored.legal_actions())))
            yield str(stored.clone())
    elif isinstance(stored, ko.WhistEnv):
        for _ in stored.agent_iter():
            yield from (stored.state(), stored.last()[1])
            yield from [stored.render()] if stored.render_mode else []
            stored.step(random_action(stored, rng))
        yield str(stored.record())
    elif isinstance(stored, gymnasium.Env):
        for _ in range(60):
            seen, reward, ended, cut, _ = stored.step(stored.unwrapped.action_masks().argmax())
            seen = seen["observation"] if isinstance(seen, dict) else seen
            yield from (seen, reward, str(stored.unwrapped.record()))
            if ended or cut:
                stored.reset()
    else:
        for _ in range(60):
            yield from stored.step(stored.action_masks().argmax(axis=1))[:3]


def under_way(env, steps=5, **options):
    """A one-seat env of any kind, a few moves into its games."""
    env.reset(**options)
    for _ in range(steps):
        env.step(getattr(env, "unwrapped", env).action_masks().argmax(axis=-1))
    return env


def _caught(function):
    try:
        function()
    except (ko.IllegalActionError, ka.BotError) as error:
        # Once Dask is imported, a traceback is pickled too, with its modules' names as mere text.
        error.results, error.__cause__, error.__context__ = {}, None, None
        return error.with_traceback(None)


def of_release_1_0():
    """An object of every kind that release 1.0 could pickle. Paths are relative to SAMPLES."""

    class Careful(ka.Bot):
        def choose(self, turn):
            self.turn = turn
            return min(turn.winners or turn.legal, key=ko.Move)

    class First(ko.Agent):
        def act(self, view: ko.View, rng):
            return (
                view.action_mask().argmax(axis=1) * ko.Rules(view.rules.num_players).hand_size // 7
            )

    class Noted(ka.MonteCarloAgent):
        def __init__(self):
            super().__init__(worlds=5)
            self.note, self.worlds = "my own", "not ours"

    class Broken(ka.Bot):
        def choose(self, turn):
            return "knock"

    watcher = Careful()
    watcher.act(midgame(1, 9).view(), np.random.default_rng(0))
    hands = {"hands": ["JS 6S 2H", "8S QC 3H", "2D 3D 4H"], "trump": "S", "caller": 1}
    made = gymnasium.make("KnockoutWhist-v0", num_players=3, opponents=["heuristic", "random"])
    return {
        "values": [ko.Rules(3, 5, "dealer_left", True), ko.Move("QS"), watcher.turn],
        "functions": [
            functools.partial(function, num_players=3)
            for function in (ko.env, ko.load_agent, ko.load_records, ka.evaluate, kt.train)
        ],
        "errors": [
            _caught(lambda: ko.Batch(1, seed=0).step([55])),
            _caught(lambda: ka.evaluate(Broken(), games=4)),
        ],
        "bots": [ka.RandomAgent(), ka.GreedyAgent(), ka.HeuristicAgent()],
        "searches": [ka.MonteCarloAgent(10), ka.ISMCTSAgent(50, 0.5)],
        "policy": ka.PolicyAgent("run-1/selfplay"),
        "users": [Careful(), First(), Noted()],
        "position": under_way(made, 1, seed=3, options={"position": hands}),
    }


def of_release_1_1():
    """As `of_release_1_0`, with all that release 1.1 added."""
    import pyspiel
    from open_spiel.python.policy import UniformRandomPolicy

    from knockout_env.openspiel import OpenSpielBot, OpenSpielPolicy

    def first_legal(game, seat, seed):
        return pyspiel.make_uniform_random_bot(seat, seed)

    torch.manual_seed(0)
    rng, scorer = np.random.default_rng(0), kt.MoveScorer(4)
    small = {"num_players": 3, "ranks": 5, "dogs_life": True, "lead": "dealer_left"}
    model = MaskablePPO.load("pickles-1.1/model.zip")
    table = ko.env(**small, encoding="history", reward="rank", terminate="on_knockout")
    table.reset(seed=1)
    shown = ko.env(2, render_mode="ansi", render_seat=1, illegal_action="forfeit", backend="numpy")
    shown.reset(
        seed=2, options={"position": {"hands": ["AS 2H", "KS 3D"], "trump": "D", "caller": 0}}
    )
    opponents = [ka.MonteCarloAgent(3), "random"]
    one = ko.OneSeatEnv(opponents=opponents, **small, encoding="history", max_episode_steps=9)
    vector = under_way(
        ko.OneSeatVectorEnv(3, 3, autoreset_mode="SameStep", reward="tricks"), seed=4
    )
    vector.set_opponents("heuristic", [1])
    sb3 = kt.WhistVecEnv(2, 3, "random", seed=5, render_mode="ansi")
    sb3.set_attr("note", "mine", 1)
    game = pyspiel.load_game("knockout_whist(players=2,ranks=3)")
    state = game.new_initial_state()
    for _ in range(14):
        state.apply_action(state.legal_actions()[-1])
    dataset = ko.Dataset("dataset-1.kod")
    dataset[0]
    dataset.path = dataset.path.relative_to(SAMPLES)
    return of_release_1_0() | {
        "encodings": list(ko.ENCODINGS.values()),
        "batch": [
            midgame(3, 20, **small, reward="tricks", autoreset=True, backend="numba", threads=2),
            midgame(3, 40, illegal_action="forfeit", backend="numpy"),
            midgame(3, 20, **small).view(seat=1),
        ],
        "aec": [play_randomly(table, moves=20), play_randomly(shown, moves=1)],
        "one-seat": ko.MaskInObservation(under_way(one, seed=6), mask_key="mask"),
        "vector": vector,
        "sb3-vec": under_way(sb3),
        "dataset": dataset,
        "lookahead": ka.LookaheadAgent(
            ka.PolicyAgent("run-1/selfplay"),
            "random",
            ka.round_values(ko.Rules(), rounds=64),
            8,
            rollouts="greedy",
            caution=0.1,
        ),
        "solution": ko.load_agent("solution-1.safetensors"),
        "program": ka.ProgramAgent(["python3", "-c", PROGRAM], time_limit=99),
        "torch": [scorer, kt.TorchAgent(scorer, temperature=0.1)],
        "torch-run": kt.TorchAgent(kt.MoveScorer(4), path="run-1/selfplay"),
        "torch-sb3": [model.policy, kt.TorchAgent(model, "moves")],
        "trajectories": kt.collect(scorer, ko.Batch(1, 2, hand_size=2, seed=0), rng),
        "openspiel": [
            game,
            state,
            OpenSpielBot(first_legal),
            OpenSpielPolicy(UniformRandomPolicy(pyspiel.load_game("knockout_whist"))),
        ],
    }


def of_today():
    """Add an object here for each new public class."""

    def shaped(events):
        return 0.1 * events.tricks + events.won

    class Hand:
        def space(self, rules):
            return gymnasium.spaces.Box(0, 1, (52,))

        def encode(self, view):
            return view.hand

    own = {"encoding": Hand(), "reward": shaped}
    return of_release_1_1() | {
        "solution": ka.SolutionAgent("solution-1.safetensors"),
        "response": ka.ResponseAgent("response-1.safetensors"),
        "mixture": ka.Mixture(["greedy", "random"], [3, 1], per="round"),
        "events": ko.Events(np.eye(2, dtype=int), np.eye(2) == 0, np.eye(2) == 1),
        "own": [
            midgame(2, 9, reward=shaped),
            play_randomly(random_game(0, 0, **own), moves=9),
            under_way(ko.OneSeatEnv(3, seat=None, team=[0, 2], **own), seed=1),
        ],
    }


PROGRAM = """import json, sys
for line in sys.stdin:
    print(json.dumps({"move": json.loads(line)["legal"][-1]}), flush=True)
"""
