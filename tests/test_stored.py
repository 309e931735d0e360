"""What users stored with an earlier release still opens, and plays on as it did then."""

import base64
import copy
import inspect
import io
import json
import pickle
import pickletools
import re
import shutil
import sys
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name

import cloudpickle
import pytest
from helpers import SAMPLES, midgame, python
from sb3_contrib import MaskablePPO
from stored import PLAYERS, choices_of, of_today, play_on

import knockout_agents as ka
import knockout_env as ko
import knockout_env.openspiel
import knockout_train as kt
from knockout_env.core import layout
from knockout_env.util.legacy import MODULES

PACKAGES = ko, ko.openspiel, ka, kt
BYTECODE = ("users", "openspiel", "own")  # cloudpickle's own limit is one version of Python


def sample_name(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("pickles-*/*.[pz]i*")), ids=sample_name)
def test_a_pickle_or_an_sb3_model_of_any_release_plays_on_identically(path):
    if path.stem in BYTECODE and sys.version_info[:2] != (3, 11):
        pytest.skip("it holds Python 3.11's bytecode")
    expected = json.loads(path.with_name("checksums.json").read_text())[path.stem]
    if path.suffix == ".zip":
        assert play_on(MaskablePPO.load(path)) == expected
    else:
        opened = pickle.loads(path.read_bytes())
        again = pickle.loads(cloudpickle.dumps(opened))
        assert play_on(opened) == play_on(again) == expected


CHOICES = json.loads((SAMPLES / "choices-1.json").read_text())


@pytest.mark.parametrize("name", PLAYERS)
def test_bots_and_weights_of_release_1_0_make_the_moves_that_they_made(name):
    assert choices_of(name) == CHOICES[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "name"),
    [
        ("1.1", "champion2"),
        ("1.1", "expert:worlds=20"),
        ("2.0", "champion3"),
        ("3.0", "champion4"),
        ("3.0", "expert2:worlds=20"),
    ],
)
def test_bots_of_later_releases_make_the_moves_that_they_made(release, name):
    assert choices_of(name) == json.loads((SAMPLES / f"choices-{release}.json").read_text())[name]


@pytest.mark.parametrize("name", ["arena-1.1.json", "exploit-1.1.json"])
def test_results_of_release_1_1_open_whole(name):
    assert (
        ka.load_results(SAMPLES / name).items() >= json.loads((SAMPLES / name).read_text()).items()
    )


@pytest.mark.slow
def test_a_run_of_release_1_1_plays_and_trains_on():
    shutil.copytree(SAMPLES / "run-1.1", "run")
    assert ka.evaluate("run", games=8, num_players=2, ranks=4, hand_size=3)["games"] == 8
    assert kt.train("run", resume=True, steps=2500)["steps"] >= 2500


@pytest.mark.slow
def test_old_pickles_open_in_a_process_that_has_imported_nothing():
    opening = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')))"
    for sample, kind in [("pickles-1.0/bots", "GreedyAgent"), ("pickles-1.1/batch", "<Batch")]:
        assert kind in python("-c", opening, SAMPLES / f"{sample}.pickle").stdout


@pytest.fixture(scope="module")
def today():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(SAMPLES)
        return of_today()


class Inspector(cloudpickle.Pickler):
    """Notes each of our classes that it meets, and the private attributes that are not declared."""

    THEIRS = re.compile(
        r"_(np_random.*|cumulative_rewards|skip_agent_selection|seeds|options|shape)"
    )
    WRAPPERS = re.compile(r"_(saved_kwargs|cached_spec|metadata|(action|observation)_space)")

    def __init__(self, file):
        super().__init__(file)
        self.met, self.undeclared = set(), set()

    def reducer_override(self, thing):
        kind = type(thing)
        if kind.__module__.startswith("knockout_"):
            self.met.update(kind.__mro__)
            if not hasattr(thing, "state_dict") and hasattr(thing, "__dict__"):
                state = thing.__reduce_ex__(4)[2:3]
                self.undeclared |= {
                    f"{kind.__name__}.{name}"
                    for name in (state[0] if state and isinstance(state[0], dict) else ())
                    if name[0] == "_" and not (self.THEIRS.match(name) or self.WRAPPERS.match(name))
                }
        return super().reducer_override(thing)


def private_paths(pickled):
    """Protocol 4 spells each module out once, as a string. OpenSpiel nests a pickle in another."""
    texts = [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]
    nested = re.findall(r"__dict__=(\S+)", " ".join(texts))
    found = {text for text in texts if re.fullmatch(r"knockout_(env|agents|train)\.[\w.]+", text)}
    found = found.union(*(private_paths(base64.b64decode(inner)) for inner in nested))
    return found - {"knockout_env.openspiel"}


def public_things():
    return [getattr(package, name) for package in PACKAGES for name in package.__all__]


def test_no_pickle_names_a_private_path_or_attribute(today, monkeypatch):
    for name in MODULES.keys() & sys.modules.keys():
        if not hasattr(sys.modules[name], "__file__"):  # cloudpickle would import it again
            monkeypatch.delitem(sys.modules, name)
    assert private_paths((SAMPLES / "pickles-1.1" / "openspiel.pickle").read_bytes()) >= {
        "knockout_env.envs.spiel_game",
        "knockout_env.game.explicit",
    }
    inspector = Inspector(file := io.BytesIO())
    inspector.dump([today, list(filter(callable, public_things()))])
    assert not private_paths(file.getvalue())
    assert not inspector.undeclared
    bases = {ko.Agent, ka.Bot, kt.Learner}
    assert set(filter(inspect.isclass, public_things())) - bases - inspector.met == set()


@pytest.mark.slow
def test_every_public_object_plays_on_alike_from_a_pickle_and_from_a_copy(today):
    for name, thing in today.items():
        pickled, copied = pickle.loads(cloudpickle.dumps(thing)), copy.deepcopy(thing)
        assert play_on(pickled) == play_on(copied) == play_on(thing), name


def test_every_old_name_has_its_stand_in():
    for module, names in MODULES.items():
        assert all(callable(getattr(resolve_name(module), name)) for name in names)
    with pytest.raises(ImportError):
        from knockout_env.batch import Rules  # noqa: F401


def test_columns_are_read_by_name_and_a_newer_pickle_is_refused():
    batch = midgame(5)
    data = (state := batch.__getstate__())["knockout-pickle"]
    data["rows"] = {"columns": layout.COLUMNS[::-1], "rows": data["rows"]["rows"][:, ::-1]}
    opened = object.__new__(ko.Batch)
    opened.__setstate__(copy.deepcopy(state))
    assert play_on(opened) == play_on(batch)
    data["rows"]["columns"][0] = "rules.jokers"
    with pytest.raises(ValueError, match="newer release"):
        opened.__setstate__(state)
    data["format"] = "knockout-pickle/2"
    with pytest.raises(ValueError, match="upgrade"):
        opened.__setstate__(state)


class Mine(ko.Batch):
    def __init__(self):
        super().__init__(2, seed=0)
        self.rows, self._note, self.lock = "mine", ["kept"], sys.stdout

    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "lock"}


def test_a_users_subclass_is_pickled_and_copied_whole():
    for twin in (pickle.loads(pickle.dumps(Mine())), copy.deepcopy(Mine())):
        assert (type(twin), twin.rows, twin._note) == (Mine, "mine", ["kept"])
        assert play_on(twin) == play_on(Mine())


def test_a_bot_that_an_old_release_loaded_from_a_file_is_found_again():
    source = "class Mine:\n    def act(self, view, rng): ...\n"
    (file := Path("bots/mine.py").resolve()).parent.mkdir()
    module = "knockout_bot_" + sha256(bytes(file) + source.encode()).hexdigest()[:16]
    pickled = f"c{module}\nMine\n)R.".encode()
    with pytest.raises(ModuleNotFoundError, match="unchanged"):
        pickle.loads(pickled)
    file.write_text(source)
    assert type(pickle.loads(pickled)).__name__ == "Mine"


@pytest.mark.parametrize("name", ["agent", "env"])
def test_a_pickle_of_release_2_0_finds_a_bots_file_and_the_helper_beside_it(name, monkeypatch):
    """The sample names a folder, so the test puts another path of that length in its place."""
    sample = SAMPLES / "file-bot-2.0"
    was = b"/tmp/knockout-sample/bot.py"
    now = b"knockout-sample/bot.py".rjust(len(was), b"_")
    shutil.copytree(sample, Path(now.decode()).parent)
    monkeypatch.setitem(sys.modules, "strategy", sys)  # as if another bot had one
    pickled = (
        (sample / f"{name}.pickle").read_bytes().replace(was.hex().encode(), now.hex().encode())
    )
    expected = json.loads((sample / "checksums.json").read_text())[name]
    assert play_on(pickle.loads(pickled)) == expected
