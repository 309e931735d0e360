"""The manual and the notebooks run, and say what the code does."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
from helpers import ROOT, SAMPLES, knockout, python
from typer.main import get_command
from typer.testing import CliRunner

import knockout_agents
import knockout_env
import knockout_train
from knockout_cli import app
from knockout_env.encodings.flat import FIELDS, LAYOUT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


@pytest.mark.release
@pytest.mark.parametrize("page", [*filter(examples_in, PAGES)], ids=lambda page: page.name)
def test_the_python_examples_run(page):
    shutil.copy(ROOT / "examples" / "my_bot.py", ".")
    result = python("-c", "\n".join(examples_in(page)))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_real_flags_and_links_lead_somewhere(page):
    text, commands = page.read_text(encoding="utf-8"), get_command(app).commands
    for name, rest in re.findall(r"(?:^|`)knockout ([a-z]+)([^`#\n]*)", text, re.M):
        flags = {
            flag
            for parameter in commands[name].params
            for flag in parameter.opts + parameter.secondary_opts
        }
        assert set(re.findall(r"--[\w-]+", rest)) <= flags | {"--help"}
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", text):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


# What makes each command quick. A flag of the manual's that sets a budget is dropped.
SMALL = {
    "train": "--steps 1 --report-games 4",
    "exploit": "--games 120",
    "record": "--games 8",
    "eval": "--games 8",
    "arena": "--games 8",
    "compare": "--games 128",
}
BUDGETS = r" --(minutes|steps|games|report-games|report-steps|workers|worlds|game) \S+"

THE_READERS_OWN = """
import torch
import knockout_env as ko

def shaped(events):
    return 0.1 * events.tricks + events.won

class Mine:
    space, encode = ko.ENCODINGS["flat"].space, ko.ENCODINGS["flat"].encode

class MyNet(torch.nn.Linear):
    def __init__(self):
        super().__init__(6, 56)

    def forward(self, tokens):
        return super().forward(tokens.float().mean(dim=1))
"""


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    return re.findall(r"^knockout ([^#\n]*)", "".join(blocks).replace("\\\n", ""), re.M)


@pytest.mark.release
@pytest.mark.parametrize("page", [*filter(commands_in, PAGES)], ids=lambda page: page.name)
def test_the_shell_commands_run_on_a_small_budget(page):
    """What a page leaves to the reader, such as "runs/old", is filled in with a sample."""
    for folder in ("examples", "train"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("knockout_train"))
    shutil.copy(SAMPLES / "position-1.txt", "position.txt")
    shutil.copy(ROOT / "examples" / "my_bot.py", ".")
    for file in ("mine.py", "my_net.py"):
        Path(file).write_text(THE_READERS_OWN)
    for command in commands_in(page):
        if "program:node" in command and not shutil.which("node"):
            continue
        command = re.sub(r"--ranks \d --hand-size \d", "--ranks 2 --hand-size 2", command)
        if command.startswith("exploit") and "--method exact" not in command:
            command = command.replace(" --method search", "") + " --method search --worlds 40"
        name, *words = shlex.split(re.sub(BUDGETS, "", command))
        for before, word in zip(["", *words], words, strict=False):
            path = Path(word.rpartition("=")[2].partition(":")[0])
            if (before.startswith("--") and before != "--against") or path.exists():
                continue
            if path.suffix == ".py":
                path.parent.mkdir(exist_ok=True)
                shutil.copy(ROOT / "examples" / "my_bot.py", path)
            elif word in ("A", "B") or word.startswith("runs/"):
                shutil.copytree(SAMPLES / "run-1" / "selfplay", path)
        budget = "--steps 50000" if "--resume" in words else SMALL.get(name, "")
        if name == "train" and not {"--resume", "maskable-ppo"} & {*words}:
            budget += " --games 16"
        result = CliRunner().invoke(app, [name, *words, *budget.split()], input="")
        assert result.exit_code == 0, (command, result.output, result.exception)


@pytest.mark.release
def test_the_tutorial_shows_the_real_output_until_it_trains():
    page = ROOT / "docs" / "tutorial.md"
    (bot,) = examples_in(page)
    Path("my_bot.py").write_text(bot)
    outputs = re.findall(r"```text\n(.*?)```", text_of(page.name), re.S)
    for command, shown in zip(commands_in(page)[:3], outputs, strict=False):
        printed = " ".join(knockout(*shlex.split(command), input="hint\n").stdout.split())
        for line in shown.splitlines():
            assert " ".join(line.split()) in printed


@pytest.mark.parametrize("page", PAGES[2:], ids=lambda page: page.name)
def test_a_page_is_listed_in_the_readme_and_opens_with_something_to_run(page):
    assert f"](docs/{page.name}) |" in PAGES[0].read_text(encoding="utf-8")
    assert (
        page.name == "limits.md" or "```" in page.read_text(encoding="utf-8").partition("\n## ")[0]
    )


def test_measured_figures_stand_only_on_the_pages_that_are_meant_for_them():
    interval = re.compile(r"\d ± \d|\d%? \([-+]?\d+\.\d+ to ")
    pages = {page.name for page in PAGES if interval.search(page.read_text(encoding="utf-8"))}
    assert pages - {"README.md", "performance.md"} == {"results.md"}


def test_the_observation_table_is_the_one_in_the_code():
    rows = [f"| `{f.name}` | {LAYOUT[f.name].start} | {f.size} | {f.meaning} |" for f in FIELDS]
    assert "\n".join(rows) in text_of("encodings.md")


def test_the_signatures_in_the_reference_are_true():
    """What it shows must be how the real one begins, and all of it unless it ends in dots."""
    public = vars(knockout_env) | vars(knockout_agents)
    public |= {name: getattr(knockout_train, name) for name in knockout_train.__all__}
    checked = 0
    for name, shown in re.findall(r"(?:^\| |, )`(\w+)\((.*?)\)`", text_of("api.md"), re.M):
        if name in public and shown:
            written = eval(f"lambda {shown.removesuffix(', ...')}: None")
            theirs = inspect.signature(written).parameters.values()
            real = list(inspect.signature(public[name]).parameters.values())
            real = real[: len(theirs)] if shown.endswith("...") else real
            assert [(p.name, p.default) for p in theirs] == [(p.name, p.default) for p in real], (
                name
            )
            checked += 1
    assert checked > 30


def test_the_reference_names_everything_that_is_public():
    for package in (knockout_env, knockout_agents, knockout_train):
        for name in package.__all__:
            assert re.search(rf"`{name}[`(]", text_of("api.md")), name


@pytest.mark.release
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_the_notebooks_run_on_a_small_budget(path, monkeypatch):
    monkeypatch.setenv("KNOCKOUT_QUICK", "1")
    notebook = nbclient.execute(nbformat.read(path, as_version=4), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
