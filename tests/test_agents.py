import textwrap
from pathlib import Path

import numpy as np
import pytest
from helpers import HOUSE_RULES, ROOT, label, midgame, play, python, start

import knockout_env as ko
from knockout_agents import Bot, MonteCarloAgent, evaluate

QUICK = ["random", "greedy", "heuristic", "montecarlo:worlds=5", "ismcts:simulations=60"]
CHAMPIONS = ["champion", "champion2", "champion3", "champion4"]
POLICIES = [*(f"{name}:any_rules=true" for name in CHAMPIONS[:3]), "champion4"]
POLICIES += ["expert:worlds=2,any_rules=true", "expert2:worlds=2"]
EVERY = [*QUICK, *POLICIES, f"{ROOT}/examples/my_bot.py:MyBot"]


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY, ids=lambda name: name.split("/")[-1])
@pytest.mark.parametrize("rules", HOUSE_RULES, ids=label)
def test_every_agent_plays_legally_at_every_table_to_the_end(name, rules):
    agent, rng = ko.load_agent(name), np.random.default_rng(0)
    games, every = (3, 3) if name.startswith("expert") else (20, 1)
    for players in range(2, 5 if rules.get("hand_size") == 12 else 8, every):
        batch = ko.Batch(games, players, seed=players, **rules)
        while not batch.done.all():
            batch.step(agent.act(batch.view(), rng))
        assert agent.act(batch.view(), rng).shape == (games,)


@pytest.mark.parametrize("name", EVERY[:-1])
def test_hidden_cards_do_not_change_a_seeded_choice(name):
    one = play(start(["2H 5D 6D", "3H AH 9H", "6H 7C 8C"], seed=1), "2H")
    other = play(start(["2H KD QC", "3H AH 9H", "JH TS 9S"], seed=2), "2H")
    agent = ko.load_agent(name)
    for seed in range(10):
        choices = [agent.act(env.view(), np.random.default_rng(seed)) for env in (one, other)]
        assert choices[0] == choices[1]


@pytest.mark.slow
@pytest.mark.parametrize(("players", "known"), [(2, 0.847), (4, 0.641), (7, 0.472)])
def test_greedy_has_its_known_strength(players, known):
    result = evaluate("greedy", "random", num_players=players, games=100_000, seed=5)
    assert result["win_rate"] == pytest.approx(known, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("heuristic", 20_000),
        pytest.param("montecarlo:worlds=100", 5000, marks=pytest.mark.release),
        pytest.param("ismcts:simulations=1000", 3000, marks=pytest.mark.release),
        *((name, 5000) for name in CHAMPIONS),
    ],
)
def test_the_bots_on_the_ladder_stand_above_greedy(name, games):
    assert evaluate(name, num_players=2, games=games, seed=6)["ci95"][0] > 0.5


def test_monte_carlo_finds_the_known_chances_of_the_one_card_round():
    view = start(["2S", "3H"], trump=None).view()
    survive, win = MonteCarloAgent(100_000).chances(view, np.random.default_rng(0))
    assert win[0, 52:] == pytest.approx([26 / 51] * 3 + [39 / 51], abs=0.005)
    assert (survive == win).all()


@pytest.mark.parametrize("name", CHAMPIONS)
def test_a_champion_is_blind_to_the_names_of_suits(name):
    hands, champion = ["AS 9S 2H KD", "3H 4H 9C TC", "6H 7C 8C 2D"], ko.load_agent(name)
    swapped = [hand.translate(str.maketrans("SHDC", "CDHS")) for hand in hands]
    one, other = (
        champion.preferences(env.view(), None)[0, :52]
        for env in (start(hands, "S"), start(swapped, "C"))
    )
    assert one.reshape(4, 13) == pytest.approx(other.reshape(4, 13)[::-1], abs=1e-5)


class Spy(Bot):
    def choose(self, turn):
        self.turn = turn
        return "ah"


def test_a_bot_sees_its_turn_as_cards_that_print_well():
    env = play(
        start(["2H 5D 6D", "3H AH 9S", "7C 8C 4S", "KH 4H 2C"], leader=2), "7C 2C 5D 9S 3H 8C KH 2H"
    )
    env = ko.env_from_record(env.record(), 4)
    spy = Spy()
    assert spy.act(env.view(), None).tolist() == [ko.Move("AH").id]
    turn = spy.turn
    assert repr((turn.hand, turn.trump, turn.tricks)) == "([3H, AH], 'S', [0, 1, 0, 0])"
    assert (turn.voids, turn.waiting, len(turn.unseen)) == ([["C"], ["C"], [], []], [2, 3, 0], 46)
    spy.act(play(env, "3H 8C").view(), None)
    assert (spy.turn.trick, spy.turn.winners, spy.turn.winning) == (["3H", "8C"], ["4H", "KH"], 1)


def test_moves_sort_by_rank_and_are_read_as_people_write_them():
    assert sorted(map(ko.Move, ["AC", "2S", "TH", "KD"])) == ["2S", "TH", "KD", "AC"]
    for text in ("TH", "th", "10h", "10♥", " 10 ♥\ufe0f,", "H10", "T♡"):
        assert (ko.Move(text).id, ko.Move(text).rank, ko.Move(text).suit) == (34, 8, "H")
    assert [ko.Move(text).id for text in ("Spades", "heart", "♣", "Knock")] == [55, 54, 52, 56]


BOT = """
from dataclasses import dataclass
from knockout_agents import Bot
from neighbour import FIRST

@dataclass
class Mine(Bot):
    index: int = FIRST
    def choose(self, turn):
        return turn.legal[self.index]
"""


def test_bots_load_from_files_and_modules_with_options():
    Path("my bot.py").write_text(BOT, encoding="utf-8-sig", newline="\r\n")
    Path("neighbour.py").write_text("FIRST = 0")
    view = midgame().view()
    assert (ko.load_agent("my bot.py:Mine").act(view, None) == view.action_mask().argmax(1)).all()
    assert ko.load_agent("my bot.py:Mine:index=-1").index == -1
    assert isinstance(ko.load_agent("knockout_agents:MonteCarloAgent:worlds=3"), MonteCarloAgent)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gredy", "did you mean 'greedy'"),
        ("", "unknown agent"),
        ("greedy:depth=2", "unknown greedy option 'depth'"),
        ("montecarlo:500", "name=value"),
        ("montecarlo:worlds=0", "worlds must be from 1"),
        ("montecarlo:worlds=many", "whole number"),
        ("missing.py:Bot", "cannot read missing.py"),
        ("broken.py:Bot", "SyntaxError"),
        ("plain.py", "name the class"),
        ("plain.py:Bot", "has no 'Bot'"),
        ("plain.py:Thing", "is not an agent"),
        ("no.such.module:Bot", "cannot import"),
        ("runs/none", "no such file"),
        (".", "policy.safetensors"),
        (7, "is not an agent"),
    ],
)
def test_an_unknown_agent_or_option_is_named(name, cause):
    Path("broken.py").write_text("class")
    Path("plain.py").write_text("class Thing: pass")
    with pytest.raises(ValueError, match=cause):
        ko.load_agent(name)


@pytest.mark.slow
def test_importing_and_playing_on_numpy_loads_neither_torch_nor_numba():
    script = """
        import sys, knockout_env as ko
        env = ko.env(backend="numpy")
        env.step(ko.load_agent("greedy").act(env.view(), None)[0])
        assert not {"torch", "numba"} & set(sys.modules)
        ko.load_agent("champion").act(env.view(), None)
        assert "torch" not in sys.modules
    """
    assert python("-c", textwrap.dedent(script)).returncode == 0


@pytest.mark.slow
def test_without_numba_everything_falls_back_and_plays_the_same():
    script = """
        import sys
        if sys.argv[1] == "numpy":
            sys.modules["numba"] = None
        import knockout_env as ko, knockout_agents
        assert ko.Batch(1).backend == sys.argv[1]
        for name in ("heuristic", "champion"):
            print(knockout_agents.evaluate(name, "random", games=60)["places"])
        ko.Batch(1, backend="numba")
    """
    plain, compiled = (python("-c", textwrap.dedent(script), name) for name in ("numpy", "numba"))
    assert plain.stdout == compiled.stdout != ""
    assert "Numba cannot be imported" in plain.stderr
