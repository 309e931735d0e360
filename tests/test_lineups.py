"""Tables of different agents: line-ups, teams, payoff tables, and players that cost."""

import json
import runpy
from collections import Counter
from itertools import product, repeat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, knockout, midgame

import knockout_env as ko
from knockout_agents import (
    Bot,
    Mixture,
    ProgramAgent,
    arena,
    compare,
    evaluate,
    exploit,
    load_results,
    save_results,
)
from knockout_agents.bots.bot import turns_of
from knockout_cli.human_game import HumanGame

THREE = {"num_players": 3, "hand_size": 4}


class Lowest(Bot):
    def choose(self, turn):
        return min(turn.legal)


@pytest.mark.parametrize("rival", ["random", Lowest()], ids=["random", "a Bot"])
def test_a_line_up_of_identical_opponents_gives_the_figures_of_naming_one(rival):
    options = {"games": 90, "adjust": True, **THREE}
    one, listed = (evaluate("random", against, **options) for against in (rival, [rival, rival]))
    lineup = listed.pop("lineup")
    assert one | {"ms_per_move": 0} == listed | {"ms_per_move": 0}
    assert sum(member["win_rate"] for member in lineup) == pytest.approx(1)


def test_each_member_and_the_team_win_what_the_records_say():
    files = {"records": "games.jsonl", "deals": "deals.csv"}
    result = evaluate("heuristic", ["random", "greedy"], 600, team=[2, 0], **THREE, **files)
    records = ko.load_records("games.jsonl")
    wins = Counter(record["players"][record["winner"]] for record in records)
    assert records[1]["players"] == ["greedy", "heuristic", "random"]
    assert [member["agent"] for member in result["lineup"]] == records[0]["players"]
    assert {member["agent"]: round(600 * member["win_rate"]) for member in result["lineup"]} == wins
    assert result["team"]["win_rate"] == pytest.approx(1 - wins["random"] / 600)
    assert (result["team"]["chance"], result["against"]) == (2 / 3, "random, greedy")
    assert pd.read_csv("deals.csv").groupby("agent").wins.sum().to_dict() == wins
    save_results("r.csv", result)
    assert pd.read_csv("r.csv").win_rate.iloc[-1] == pytest.approx(result["team"]["win_rate"])


def test_the_luck_is_taken_out_of_every_member_and_of_the_team():
    result = evaluate(
        "heuristic", ["greedy", "greedy"], 6000, team=[0, 1], adjust=True, num_players=3
    )
    for rate in (*result["lineup"], result["team"]):
        assert np.ptp(rate["adjusted"]["ci95"]) < 0.8 * np.ptp(rate["ci95"])
        assert rate["adjusted"]["win_rate"] == pytest.approx(rate["win_rate"], abs=0.015)


def test_compare_takes_a_line_up_and_compares_teams():
    options = {"against": ["greedy", "random"], "games": 3000, **THREE}
    alone, paired = (compare("greedy", "random", team=team, **options) for team in (None, [0, 1]))
    rates = [match["team"]["win_rate"] for match in paired["matches"]]
    assert paired["difference"] == pytest.approx(rates[0] - rates[1], abs=0.03)
    assert alone["difference"] > 2 * paired["difference"] > 0
    assert [member["agent"] for member in alone["matches"][1]["lineup"]] == [
        "random",
        "greedy (2)",
        "random (2)",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"against": ["greedy"]}, "each of the 2 other seats, not 1"),
        ({"against": []}, "each of the 2 other seats, not 0"),
        ({"team": [0, 3]}, "from 0 to 2"),
        ({"team": [1, 1]}, "different places"),
        ({"team": [0, 1, 2]}, "1 to 2 different places"),
        ({"team": 1}, "team must list"),
        ({"progress": 3}, "progress must be"),
        ({"cluster": 8786}, "address"),
        ({"store": 1}, "folder"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate("greedy", **options, **THREE)


@pytest.mark.parametrize(
    "call",
    [
        lambda: arena(3),
        lambda: arena("greedy"),
        lambda: arena(["greedy", 3]),
        lambda: arena(["greedy"] * 2, matches="no"),
        lambda: compare(None, "greedy"),
        lambda: evaluate("greedy", records=3),
        lambda: evaluate("greedy", time_limit="1"),
        lambda: exploit([], method="exact", ranks=2, hand_size=1),
        lambda: exploit("greedy", minutes="1"),
        lambda: exploit("greedy", overwrite="no"),
        lambda: save_results("r.json", None),
        lambda: load_results(3),
        lambda: ProgramAgent([1]),
    ],
)
def test_a_wrong_type_gets_a_message(call):
    with pytest.raises(ValueError, match=r"must|needs|give|is not"):
        call()


def test_numpy_values_are_taken_for_pythons():
    plain = evaluate("random", ["greedy", "random"], 30, team=[0, 1], seed=1, **THREE)
    options = {"team": np.arange(2), "seed": np.int64(1), "adjust": np.False_}
    given = evaluate(
        np.str_("random"), np.array(["greedy", "random"]), np.int32(30), **options, **THREE
    )
    assert json.dumps(plain | {"ms_per_move": 0}) == json.dumps(given | {"ms_per_move": 0})


@pytest.mark.slow
def test_the_command_takes_a_line_up_and_plays_it_alike_on_any_workers():
    flags = "--against random --against greedy --team 0,1 --players 3 --games 1800 --adjust --json"
    printed = json.loads(knockout("eval", "heuristic", *flags.split(), "--workers", 2).stdout)
    result = evaluate(
        "heuristic", ["random", "greedy"], 1800, team=[0, 1], adjust=True, num_players=3
    )
    assert printed | {"ms_per_move": 0} == result | {"ms_per_move": 0}


def test_the_payoff_table_has_every_line_up_in_order_of_play():
    names = ["random", "greedy", "heuristic"]
    results = arena(names, 300, lineups=True, mixed=False, **THREE)
    table = {tuple(one["agents"]): one["win_rates"] for one in results["lineups"]}
    assert list(table) == list(product(names, repeat=3))
    assert np.sum(list(table.values()), axis=1) == pytest.approx(1)
    direct = evaluate("random", ["heuristic", "greedy"], 300, **THREE)["lineup"]
    first, second, third = (member["win_rate"] for member in direct)
    assert table["greedy", "random", "heuristic"] == [third, first, second]
    assert results["games_played"] == 11 * 300  # the rotations of a line-up are played once
    with pytest.raises(ValueError, match="16,384 ways, and a payoff table has at most 4,096"):
        arena(["greedy"] * 4, lineups=True, num_players=7)


@pytest.mark.slow
@pytest.mark.parametrize("seated", ["agent", "against", "mixture", "league"])
def test_no_copy_of_a_bot_sees_two_hands_of_one_deal(seated):
    class Spy(Bot):
        def __init__(self):
            self.hands = set()

        def choose(self, turn):
            if turn.round == 1:
                self.hands.add(frozenset(turn.hand + turn.played[turn.seat]))
                memories[id(self)] = self
            return turn.legal[0]

    memories = {}
    options = {"games": 96, "records": "games.jsonl", "num_players": 3, "hand_size": 5}
    if seated == "league":
        arena([Spy(), "random"], matches=False, seed=0, **options)
    elif seated == "mixture":
        evaluate("random", Mixture([Spy()]), **options)
    else:
        evaluate(**{"agent": "random", "against": "random", seated: Spy()}, **options)
    deals = [record["rounds"][0]["hands"] for record in ko.load_records("games.jsonl")]
    seen = [
        len(spy.hands & set(map(frozenset, deal))) for spy in memories.values() for deal in deals
    ]
    assert max(seen) == 1
    dealt = {frozenset(hand) for deal in deals for hand in deal}
    most = max(len(spy.hands & dealt) for spy in memories.values())
    assert most == 2


ONE_SEAT_ONLY = """
from knockout_agents import Bot

class B(Bot):
    def choose(self, turn):
        assert vars(self).setdefault("seat", turn.seat) == turn.seat, "it has two seats"
        return turn.legal[0]
"""


@pytest.mark.slow
def test_a_bot_is_copied_for_each_seat_that_it_fills():
    Path("bot.py").write_text(ONE_SEAT_ONLY)
    assert ko.record("bot.py:B", "all.kod", games=2, **THREE).agents == ["bot.py:B"] * 3
    assert len(ko.record("greedy", "rivals.kod", games=2, against="bot.py:B", **THREE)) == 2
    env = ko.OneSeatEnv(opponents="bot.py:B", **THREE)
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    human = HumanGame.new(THREE, 0, ["bot.py:B"])
    while not human.game.over:
        human.play(None if human.game.turn else int(human.game.view().action_mask().argmax()))
    assert len(ko.record(ko.load_agent("bot.py:B"), "object.kod", games=2, **THREE)) == 2


@pytest.mark.slow
def test_a_named_opponent_in_training_is_loaded_for_each_seat():
    from knockout_train import train

    Path("bot.py").write_text(ONE_SEAT_ONLY)
    tiny = {"steps": 1, "games": 4, "width": 4, "report_games": 3, "players": 3, "hand_size": 4}
    assert train("run", against="bot.py:B", **tiny)["updates"] == 1


@pytest.mark.slow
def test_a_short_run_of_a_slow_agent_shows_progress_and_keeps_what_it_has():
    def press(played, planned):
        seen.append(played)
        if played >= 180:
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt) as caught:
        evaluate(Lowest(), games=200, hand_size=3, adjust=True, progress=press)
    assert seen == list(range(12, 181, 12))
    results = caught.value.results
    assert (results["games"], results["partial"]) == (180, True)
    assert results["adjusted"]["win_rate"] != results["win_rate"]


def test_a_turn_describes_itself():
    batch = ko.Batch(1, 3, seed=1, hand_size=3)
    for move in ["2C", "JH", "7C", "3S"]:
        batch.step([ko.Move(move).id])
    assert next(turns_of(batch.view(), repeat(None))).describe().splitlines() == [
        "It is round 1, and you are player 0.",
        "In order of play, those still in are you, player 1 and player 2.",
        "Trumps are hearts.",
        "Your hand is TC and QH.",
        "You have taken 0 tricks; played 7C.",
        "Player 1 has taken 0 tricks; played 2C.",
        "Player 2 has taken 1 trick; played JH and 3S; run out of clubs.",
        "This trick so far is 3S, and player 2 is winning it.",
        "After you, player 1 will play to it.",
        "You may choose TC or QH.",
    ]


def test_every_turn_names_its_moves():
    for turn in filter(None, turns_of(midgame(200, 29, dogs_life=True).view(), repeat(None))):
        last = turn.describe().splitlines()[-1]
        assert all(move in last for move in turn.legal)


def test_the_prompt_example_skips_forced_moves_asks_again_and_falls_back():
    def reply(prompt):
        prompts.append(prompt)
        if "You said" in prompt and len(prompts) % 3:
            return f"I'd play {prompt.rpartition(' ')[2]}"
        return "Let me think."

    example, prompts = runpy.run_path(ROOT / "examples" / "prompt_bot.py"), []
    evaluate(example["PromptBot"](reply), games=12, **THREE)
    counts = example["COUNTS"]
    assert min(counts[key] for key in ("forced", "answered", "fell back")) > 0
    assert len(prompts) == counts["answered"] + counts["nonsense"]
    assert counts["nonsense"] == counts["answered"] + 2 * counts["fell back"]
