"""Opening the pickles of releases 1.0 and 1.1. This module is closed: no later change adds to it.

Those pickles name private modules and classes, and hold each object's attributes as they were.
`legacy.json` lists the modules of both releases, and what stands in for each name that a pickle
could hold. A private object is read only as a bag of attributes, whatever class it is given.
"""

import json
import re
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.resources import files
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np

from .legacy_files import OldFileFinder

State = dict[str, Any]

MODULES: dict[str, dict[str, str]] = json.loads((files(__package__) / "legacy.json").read_bytes())
COLUMNS_1_1 = (
    *("legal", "turn", "leader", "waiting", "led", "trick", "beaters", "winning", "trump"),
    *("tricks_left", "tricks", "most_tricks", "voids", "dogs", "alive", "hand_size", "turned_up"),
    *("caller", "opener", "life_left", "out_in"),
    *("rules.num_players", "rules.hand_size", "rules.dogs_life", "rules.lead"),
    *("rules.ranks", "first_turned_up", "moves"),  # release 1.0 lacked these three
    *(f"{kind}_{seat}" for kind in ("played", "hand") for seat in range(7)),
    "seed",
)


def serve_old_names() -> None:
    """Let each old module be imported, and give its old names, whether or not it still exists."""
    sys.meta_path[:0] = _Finder(), OldFileFinder()
    for name in MODULES.keys() & sys.modules.keys():
        _with_old_names(sys.modules[name], sys.modules[name].__spec__)


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if re.fullmatch(r"knockout_bot_[0-9a-f]{16}", name):
            return ModuleSpec(name, self, loader_state=_bots_file(name))
        if name not in MODULES:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        spec: Any = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        spec = spec if spec and spec.origin else ModuleSpec(name, self)
        spec.loader.create_module = lambda spec: _with_old_names(ModuleType(spec.name), spec)
        return spec  # type: ignore[no-any-return]

    def exec_module(self, module: ModuleType) -> None:
        """A module that is gone has no code to run, unless it was a user's file."""
        if module.__spec__ and (file := module.__spec__.loader_state):
            run = resolve_name("knockout_env.agent.importing:import_file")
            vars(module)["__getattr__"] = partial(getattr, run(file))


def _bots_file(module: str) -> Path:
    """A user's file was named by a hash of its path and its text."""
    for file in chain.from_iterable(Path.cwd().glob("*/" * n + "*.py") for n in range(4)):
        with suppress(OSError):
            if sha256(bytes(file.resolve()) + file.read_bytes()).hexdigest()[:16] == module[-16:]:
                return file.resolve()
    raise ModuleNotFoundError(
        "this pickle holds a bot from a Python file, which must be unchanged and where it was; "
        "open the pickle from that file's folder"
    )


def _with_old_names(module: ModuleType, spec: Any) -> ModuleType:
    if any(other.startswith(f"{module.__name__}.") for other in MODULES):  # it was a folder
        vars(module).setdefault("__path__", spec.submodule_search_locations or [])
    if MODULES.get(module.__name__):  # only then, as Python reads such a module's names slowly
        vars(module).setdefault("__getattr__", partial(_stand_in, module.__name__))
    return module


def _stand_in(module: str, name: str) -> object:
    if not (now := MODULES[module].get(name)):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if now.startswith("encoding "):
        return type(resolve_name("knockout_env:ENCODINGS")[now.split()[1]])
    return resolve_name(now)


def upgraded(state: State, keys: Collection[str]) -> tuple[State, State]:
    """An old object's attributes as the data of "knockout-pickle/1", and those that are left.

    The attribute `_name` becomes the key `name`.
    """
    state = dict(state)
    if "_header" in state:  # a dataset kept two figures that its header gives
        state = {name: value for name, value in state.items() if name not in ("_games", "_longest")}
    if "_scheme" in state:
        state["_reward"] = ("win", "rank", "tricks")[state.pop("_scheme")]
    if "_rows" in state and "_log" not in state:  # in 1.0 there was no history: it starts here
        players = state["rules"].num_players
        size = state["rules"].hand_size
        longest = size + players * size * (size + 1) // 2
        state["_log"] = np.zeros((len(state["_rows"]), longest), np.int16)
    if "_game" in state and "_leave_early" in state:  # the PettingZoo env had fewer options in 1.0
        state = {"_encoding": "flat", "_started": True, "_may_compile": False} | state
    if "_tables" in state and "_screen" not in state:  # 1.0's vector envs could not render
        state |= {"_screen": None} | ({} if "_mode" in state else {"_attributes": {}})
    data = {
        key: PARTS.get(key, lambda same: same)(state.pop(f"_{key}"))
        for key in keys
        if f"_{key}" in state
    }
    if "table" in data and "_position" in state:  # 1.0's one-seat env kept that, and its moves
        data["table"]["followed"] = {0: (_replayed(data["table"], state.pop("_position")), 0)}
    return data, state


def _rows(rows: Any, first_turned_up: int | None = None) -> State:
    rows = np.array(rows, np.int64)
    if rows.shape[1] < len(COLUMNS_1_1):
        rows = np.insert(rows, [25] * 3, [13, 0, 0], axis=1)
        rows[:, 26] = rows[:, 16] if first_turned_up is None else first_turned_up
    return {"columns": COLUMNS_1_1, "rows": rows}


def _game(game: Any) -> State:
    kept = {key: getattr(game, key) for key in ("rules", "compiled", "moves", "forfeited_by")}
    unlogged = sum(map(len, game.moves)) - len(game.log) if "log" in vars(game) else 0
    return kept | {"deals": _rows(game.deals, game.deals[0][16]), "unlogged": unlogged}


def _tables(tables: Any) -> State:
    old = {key.lstrip("_"): value for key, value in vars(tables).items()}
    games = len(tables.batch)
    if "followed" not in old:
        old |= {"encoding": "flat", "limit": 2**63 - 1, "steps": np.zeros(games, np.int64)}
        old |= {"followed": {}, "lineup": np.tile(old["lineup"], (games, 1))}
    followed = {table: (_game(one.game), one.moves) for table, one in old["followed"].items()}
    return old | {"followed": followed}


def _replayed(table: State, position: object) -> Any:
    env = resolve_name("knockout_env:env")(backend="numpy", **vars(table["rules"]))
    env.reset(seed=int(table["batch"].seeds[0]), options={"position": position})
    for action in table["moves"]:
        env.step(action)
    return env.__getstate__()["knockout-pickle"]["game"]


def _network(network: Any) -> Any:
    """An SB3 policy was kept inside a private module of ours."""
    private = type(network).__module__ in ("types", "knockout_train.networks.agent")
    return network._modules["policy"] if private and hasattr(network, "_modules") else network


PARTS: dict[str, Callable[[Any], Any]] = {
    "rows": _rows,
    "backend": lambda backend: {"threads": vars(backend).get("threads", 0)},
    "screen": lambda screen: {k: getattr(screen, f"_{k}", None) for k in ("mode", "seat")},
    "game": _game,
    "table": _tables,
    "tables": _tables,
    "network": _network,
}
