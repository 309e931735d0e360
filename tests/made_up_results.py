"""Results with figures that a test can name, made without playing."""

from itertools import combinations, permutations

from helpers import SAMPLES

from knockout_agents import load_results

PERSIAN = "می\N{ZERO WIDTH NON-JOINER}خواهم"
EMOJI = "\N{WOMAN}\N{ZERO WIDTH JOINER}\N{PERSONAL COMPUTER}"

ARENA = load_results(SAMPLES / "results-1.json")  # greedy and random
HEADING = {key: ARENA[key] for key in list(ARENA)[:10]} | {"ms_per_move": {}}
EVAL = HEADING | ARENA["matches"][1] | {"kind": "eval"}
PAYOFFS = ARENA | {
    "lineups": [
        {"agents": agents, "win_rates": rates, "ci95": intervals, "games": 100}
        for agents, rates, intervals in [
            (["greedy", "random"], [0.86, 0.14], [[0.78, 0.91], [0.09, 0.22]]),
            (["random", "greedy"], [0.14, 0.86], [[0.09, 0.22], [0.78, 0.91]]),
        ]
    ]
}
TEAM = EVAL | {
    "agent": "Ann",
    "against": "Ben, Cy",
    "chance": 1 / 3,
    "lineup": [
        {"agent": name, "win_rate": rate, "ci95": [rate - 0.05, rate + 0.05], "games": 100}
        for name, rate in [("Ann", 0.4), ("Ben", 0.5), ("Cy", 0.1)]
    ],
    "team": {
        "members": [0, 1],
        "chance": 2 / 3,
        "win_rate": 0.9,
        "ci95": [0.85, 0.95],
        "games": 100,
    },
}
SEARCHED = HEADING | {
    "kind": "exploit",
    "agent": "search",
    "against": "greedy",
    "games": 123,
    "method": "search",
    "gain": 0.014,
    "gain_ci95": [0.01, 0.018],
    "losses": [
        {"round": 1, "decision": "lead", "gain": 0.005, "ci95": [0.001, 0.009]},
        {"round": 2, "decision": "call", "gain": 0.0102, "ci95": [-0.001, 0.02]},
        {"round": 3, "decision": "call", "gain": 0.1502, "ci95": [0.1001, 0.2003]},
    ],
}
PROFILE = HEADING | {
    "kind": "exploit",
    "agent": "best response",
    "against": "greedy, random",
    "games": 0,
    "games_played": 0,
    "method": "exact",
    "exact": True,
    "gain": 0.071035,
    "gain_ci95": [0.071035, 0.071035],
    "information_states": 1234,
    "nash_conv": 0.14207,
    "seats": [
        {"agent": "greedy", "value": 0.7, "gain": 0.01},
        {"agent": "random", "value": 0.3, "gain": 0.13207},
    ],
}


def league(ratings, **changes):
    ranking = [
        ARENA["ranking"][0] | {"agent": f"bot_{n}", "rating": one, "ci95": [one - 5, one + 5]}
        for n, one in enumerate(ratings)
    ]
    played = {"agents": [rank["agent"] for rank in ranking], "ranking": ranking}
    return ARENA | played | {"matches": [], "comparisons": [], "ms_per_move": {}} | changes


def round_robin(names):
    """An arena in which the earlier names are the stronger, though neighbours could be equal."""
    results = league([-10 * n for n in range(len(names))], agents=sorted(names))
    results["ranking"] = [
        rank | {"agent": name} for rank, name in zip(results["ranking"], names, strict=True)
    ]
    for agent, rival in permutations(sorted(names), 2):
        rate = 0.5 + (names.index(rival) - names.index(agent)) / 100
        figures = {"win_rate": rate, "ci95": [rate - 0.02, rate + 0.03]}
        results["matches"].append(
            ARENA["matches"][0] | {"agent": agent, "against": rival} | figures
        )
    for first, second in combinations(sorted(names), 2):
        lead = (names.index(second) - names.index(first)) / 50
        better = min(first, second, key=names.index) if abs(lead) > 0.03 else None
        verdict = {"difference": lead, "ci95": [lead - 0.03, lead + 0.03], "better": better}
        results["comparisons"].append({"agents": [first, second], "more_games": 500} | verdict)
    return results


def with_mistake(record, **mistake):
    return SEARCHED | {"positions": [record | {"mistake": mistake}]}
