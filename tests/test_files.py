"""Text as people save it, JSON, signals, and writing that loses nothing."""

import inspect
import json
import os
import pickle
import signal
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest
from helpers import SAMPLES

import knockout_env as ko
from knockout_env.formats.record_files import read_game
from knockout_env.util import deferred, files, interruptible, interrupts, stop_requested
from knockout_env.util.files import check_writable, read_text, write_atomically
from knockout_env.util.json_text import json_items

RECORD = json.loads((SAMPLES / "record-1.json").read_text())
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
CODE_PAGES = ["cp1252", "cp1251"]
WESTERN = ["Al", "Zoë", "José", "Müller", "Søren", "Åsa", "Þór", "D\u2019Arcy", "a\xa0b", "“Œuf”"]
CYRILLIC = ["Аня", "Иван Петров", "Юля"]


def read(data):
    Path("file").write_bytes(data)
    return read_text("file", 2**20)


@pytest.mark.parametrize(
    ("name", "encodings"),
    [(name, [*UNICODE, "cp1252"]) for name in WESTERN]
    + [(name, [*UNICODE, "cp1251"]) for name in CYRILLIC]
    + [(name, UNICODE) for name in ("李明", "😀", "♠♥♦♣", "à", "€5")],
)
def test_one_name_among_many_cards_is_read_as_it_was_saved(name, encodings):
    line = json.dumps(RECORD | {"players": [name, "Bob"]}, ensure_ascii=False)
    for text in (line, (json.dumps(RECORD) + "\n") * 90 + line):
        for encoding in encodings:
            found = read(text.encode(encoding))
            if encoding.startswith("cp"):  # one word cannot always tell two code pages apart
                assert found in (text.encode(encoding).decode(page) for page in CODE_PAGES)
            else:
                assert found == text, encoding


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("", UNICODE),
        ("seed=1", UNICODE),
        ("players:2\nhand:♠Q", UNICODE),
        ("players:\xa02\nhand: ♠️Q ♥️10 ♦️4", UNICODE),
        ("seed = 1 # Müller", [*UNICODE, "cp1252"]),
        ("# coding: cp1252\nseed = 1 # café", UNICODE),
        ("seed = 1 # Ö\n", [*UNICODE, "cp1252"]),
        ("# мои настройки\nseed = 1\n", [*UNICODE, "cp1251"]),
        ("players:\xa02\nhand: QS", [*UNICODE, "cp1252"]),
        ("hand: “QS”", [*UNICODE, "cp1252"]),
        ('{"players": ["Иван Петров", "Аня"]}', [*UNICODE, "cp1251"]),
    ],
)
def test_short_texts_are_read_as_they_were_saved(text, encodings):
    for encoding in encodings:
        assert read(text.encode(encoding)) == text, encoding


def test_line_endings_and_marks_are_taken_out():
    assert read("\ufeffa: 1\r\n\ufeffb: 2\rc: 3\n\x1a".encode()) == "a: 1\nb: 2\nc: 3\n"


def test_json_values_follow_one_another_and_a_list_gives_its_items():
    def items(text):
        return list(json_items(text))

    values = [{"a": "], ["}, {"b": [1, {}]}, {}]
    assert items(json.dumps(values, indent=1) + " [ ] " + json.dumps(values[1])) == [
        *values,
        values[1],
    ]
    for text in ('{}\n\n{"a" 1}\n{}', "[{},\n{}\n{}]", "[{},\n{},\n", "[\n{}\n,]", "[{}]\n\n,{}"):
        with pytest.raises(ValueError, match="not valid JSON at line 3"):
            items(text)


@pytest.mark.slow
def test_a_game_is_found_in_json_lines_without_holding_the_games():
    lines = [json.dumps(RECORD | {"seed": seed}) for seed in range(4000)]
    Path("games").write_text("\n".join(lines))
    read_game("games", 1)
    tracemalloc.start()
    game, _, later = read_game("games", 3990)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (game.seed, len(list(later))) == (3989, 10)
    assert peak < Path("games").stat().st_size * 5


def test_a_pipe_is_read_like_a_file():
    output, into = os.pipe()
    os.write(into, "hand: Q♠".encode("utf-16"))
    os.close(into)
    assert read_text(f"/dev/fd/{output}", 100) == "hand: Q♠"
    os.close(output)


def test_a_failed_write_names_the_file_and_leaves_the_old_one(monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    Path("kept.json").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"cannot write kept\.json: No space left"):
        write_atomically(Path("kept.json"), "new")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_writing_back_keeps_a_link_and_the_permissions():
    real, link = Path("real"), Path("link")
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)
    with pytest.raises(ValueError, match="also an input"):
        check_writable(link, True, [None, real])


def in_use(monkeypatch, name, tries):
    """As on Windows, where a file cannot be replaced while a reader has it open."""
    refusals, replace = iter(range(tries)), os.replace

    def replace_unless_open(source, target):
        if Path(target).name == name and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda seconds: None))
    Path(name).write_text("old")


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def test_a_write_waits_for_a_reader_to_close_the_file(monkeypatch):
    in_use(monkeypatch, "out.csv", tries=3)
    write_atomically(Path("out.csv"), "new")
    assert contents() == {"out.csv": "new"}


def test_what_cannot_replace_an_open_file_is_kept_beside_it(monkeypatch):
    in_use(monkeypatch, "out.csv", tries=100)
    with pytest.raises(PermissionError, match=r"cannot write out\.csv: Access is denied") as caught:
        write_atomically(Path("out.csv"), "new")
    assert contents() == {"out.csv": "old", str(caught.value).split()[-1]: "new"}


def test_two_runs_that_name_one_file_both_keep_their_results():
    first, second = (check_writable("out.json", overwrite=False) for _ in range(2))
    write_atomically(first, "draft")
    write_atomically(first, "first")
    with pytest.raises(FileExistsError, match=r"saved as out-\w+\.json") as caught:
        write_atomically(second, "second")
    assert contents() == {"out.json": "first", str(caught.value).split()[-1]: "second"}


@pytest.mark.parametrize("number", interrupts.SIGNALS)
@pytest.mark.parametrize(("pause", "finished"), [(0.5, True), (interrupts.GRACE, False)])
def test_a_signal_waits_for_deferred_work_unless_it_is_repeated_later(
    monkeypatch, number, pause, finished
):
    clock, done = SimpleNamespace(monotonic=lambda: 0.0), []
    monkeypatch.setattr(interrupts, "time", clock)

    def work():
        signal.raise_signal(number)
        done.append(stop_requested())
        clock.monotonic = lambda: pause
        signal.raise_signal(number)
        done.append(True)

    with pytest.raises(KeyboardInterrupt), interruptible(), deferred():
        work()
    assert done == [True] * (2 if finished else 1)
    assert not stop_requested()


def test_a_hasty_second_ctrl_c_does_not_stop_the_saving(monkeypatch):
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda: 0.0))
    with interruptible():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        write_atomically(Path("partial"), "saved")
    assert contents() == {"partial": "saved"}


@pytest.mark.parametrize("name", [n for n in ko.__all__ if inspect.isclass(getattr(ko, n))])
def test_a_public_class_shows_its_source_and_pickles_by_its_public_name(name):
    public = getattr(ko, name)
    assert f"class {name}" in inspect.getsource(public)
    assert repr(public) == f"<class 'knockout_env.{name}'>"
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        for pickler in (pickle, cloudpickle):
            pickled = pickler.dumps(public, protocol)
            assert b"knockout_env." not in pickled
            assert pickle.loads(pickled) is public
