"""A league is fair to every entrant."""

import numpy as np
import pytest
from awkward import figures

from knockout_agents import Bot, arena
from knockout_agents.scoring.lineups import MixedTables

TINY = {"num_players": 2, "hand_size": 2}


@pytest.mark.parametrize("method", ["close", "limit_time", "choose"])
def test_an_object_that_fails_is_disqualified_too(method):
    class Untidy(Bot):
        def choose(self, turn):
            return turn.legal[0]

        def fail(self, *_):
            raise GeneratorExit("no room for my log")

    setattr(Untidy, method, Untidy.fail)
    results = arena([Untidy(), "random", "greedy"], 8, on_fault="disqualify", **TINY)
    assert results["agents"] == ["random", "greedy"]
    assert "no room for my log" in results["disqualified"][0]["message"]


@pytest.mark.release
def test_a_league_takes_200_entrants():
    agents = {f"{name} {n}": name for n in range(100) for name in ("random", "greedy")}
    ranking = arena(agents, 40_000, matches=False, hand_size=4, seed=0)["ranking"]
    assert all(rank["agent"].startswith("greedy") for rank in ranking[:100])


@pytest.mark.parametrize(("entrants", "matches"), [(33, True), (201, False)])
def test_too_many_entrants_are_refused(entrants, matches):
    with pytest.raises(ValueError, match="up to 200 without matches"):
        arena(["greedy"] * entrants, matches=matches)


def test_without_a_seed_a_league_draws_one_and_a_store_keeps_it():
    def league(**options):
        return arena(["random", "greedy"], 8, matches=False, **TINY, **options)

    first = league()
    assert first["seed"] != league()["seed"]
    assert figures(league(seed=first["seed"])) == figures(first)
    stored = league(store="store")
    assert league(store="store", seed=5)["seed"] == 5
    assert (again := league(store="store"))["games_reused"] == 8
    assert figures(again) == figures(stored)
    assert arena(["random", "greedy"], 2, **TINY)["seed"] == 0


def test_an_entrant_that_was_never_seated_is_in_the_results():
    results = arena({str(n): "greedy" for n in range(12)}, 4, matches=False, **TINY)
    ranked = [rank["agent"] for rank in results["ranking"]]
    assert len(results["unseated"]) >= 8
    assert sorted(ranked + results["unseated"]) == sorted(results["agents"])


def test_no_two_entrants_or_deals_share_their_random_numbers():
    class Gambler(Bot):
        def choose(self, turn):
            drawn.append(turn.rng.random())
            return turn.legal[0]

    drawn = []
    arena([Gambler(), Gambler()], 20, matches=False, **TINY)
    assert len(set(drawn)) == len(drawn) > 40


def test_an_entrant_with_two_seats_is_not_rated_higher_for_it():
    agents = {"one": "greedy", "other": "greedy"}
    ranking = arena(agents, 3, matches=False, num_players=3, seed=0)["ranking"]
    assert sorted(rank["seats_played"] for rank in ranking) == [3, 6]
    assert [rank["rating"] for rank in ranking] == pytest.approx([0, 0], abs=0.1)


def test_late_in_a_league_with_a_slow_entrant_a_table_stays_for_ten_deals():
    names = {n: str(n) for n in range(50)}
    (seating,) = MixedTables(names=names, players=4, lasting=True).seating(range(240, 270))
    assert [len(np.unique(ten, axis=0)) for ten in np.split(seating, 3)] == [10, 1, 1]
