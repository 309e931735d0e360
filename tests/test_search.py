"""The parts of search, each against an answer that was worked out another way."""

import itertools
from collections import Counter

import numpy as np
import pytest
from helpers import midgame, play, start
from scipy.stats import chisquare

import knockout_env as ko
from knockout_agents import (
    ISMCTSAgent,
    LookaheadAgent,
    MonteCarloAgent,
    playout_summary,
    rollout,
    round_values,
    sample_worlds,
    solve,
    step_round,
    weigh_worlds,
)
from knockout_agents.exact import exploitability
from knockout_agents.search.posterior import Posterior
from knockout_agents.search.values import is_settled
from knockout_agents.search.worlds import make_plan, room_for_ways, sample_likely_world
from knockout_env.core import layout as at
from knockout_env.core.counting import chance_to_take, unseen_cards
from knockout_env.core.ops import scratch

CARDS = [str(ko.Move(card)) for card in range(52)]


def rng():
    return np.random.default_rng(0)


def text(flags):
    return " ".join(CARDS[card] for card in np.flatnonzero(flags))


@pytest.mark.parametrize(("ranks", "known"), [(13, 45 / 51), (3, 10 / 11)])
def test_the_call_in_the_one_card_round_has_its_known_value(ranks, known):
    assert round_values(ko.Rules(2, 2, ranks=ranks))[1, 2] == pytest.approx(known, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["greedy", "random"])
def test_round_values_are_how_often_callers_go_on_to_win(agent):
    batch, player, drawn = ko.Batch(60_000, 3, seed=1, hand_size=4), ko.load_agent(agent), rng()
    table, calls = round_values(batch.rules, agent), {}
    while not batch.done.all():
        view = batch.view()
        for size, players in ((3, 3), (3, 2), (2, 2)):
            calling = (view.trump < 0) & (view.hand_size == size) & (view.alive.sum(1) == players)
            calls.setdefault((size, players), np.full(len(batch), -1))[calling] = view.seat[calling]
        batch.step(player.act(view, drawn))
    for entry, callers in calls.items():
        assert (batch.winner == callers)[callers >= 0].mean() == pytest.approx(
            table[entry], abs=0.02
        )


@pytest.mark.parametrize("card", ["9H", "AD", "4S"])
@pytest.mark.parametrize("before", ["", "AC 2D"], ids=["no void", "void in clubs"])
def test_the_odds_of_taking_a_trick_match_enumeration(card, before):
    hands = ["9H AD 4S AC", "2D 3D 5D 6D"] if before else ["9H AD 4S", "3D 5D 6D"]
    row = play(start(hands), before).view()._rows[0].tolist()
    pool = set(CARDS) - {"9H", "AD", "4S", *before.split()}
    pool -= {c for c in pool if before and c[1] == "C"}

    def can_beat(hand):
        following = [c for c in hand if c[1] == card[1]]
        if following:
            return max(map(ko.Move, following)) > card
        return any(c[1] == "S" for c in hand)

    truth = np.mean([not can_beat(hand) for hand in itertools.combinations(pool, 3)])
    assert chance_to_take(row, 0, unseen_cards(row, 0), ko.Move(card).id) == pytest.approx(truth)


@pytest.mark.slow
def test_likely_worlds_are_redrawn_until_the_caller_named_its_longest_suit():
    three = play(start(["AS QS QC", "AH KH AD"], trump=None, ranks=3, hand_size=3), "S AS")
    row, places, ways, world = three.view()._rows[0].tolist(), scratch(), room_for_ways(), scratch()
    plan, seen = make_plan(row, 0, places, ways), Counter()
    for seed in range(6000):
        sample_likely_world(row, 0, plan, places, ways, seed, world)
        seen[text(world[at.HAND] >> np.arange(52) & 1)] += 1

    pool = ["QC", "KC", "AC", "QD", "KD", "QH", "QS", "KS"]
    fits = {f"{a} {b}": a[1] != b[1] or a[1] == "S" for a, b in itertools.combinations(pool, 2)}
    likely = [seen[hand] for hand, fit in fits.items() if fit]
    assert sum(likely) >= 5999
    assert chisquare(likely).pvalue > 1e-3


SEARCHES = [MonteCarloAgent(2000), ISMCTSAgent(4000), LookaheadAgent("greedy", worlds=2000)]


@pytest.mark.parametrize("agent", SEARCHES, ids=lambda agent: type(agent).__name__)
@pytest.mark.parametrize("hidden", ["2H 3H", "2S 3C"])
def test_a_search_draws_trumps_before_cashing_the_ace_that_greedy_leads(agent, hidden):
    view = start(["AH KS", hidden]).view()
    assert ko.Move(ko.load_agent("greedy").act(view, None)[0]) == "AH"
    assert ko.Move(agent.act(view, rng())[0]) == "KS"


@pytest.mark.parametrize(
    "agent", [MonteCarloAgent(20_000), LookaheadAgent("greedy", worlds=20_000)]
)
def test_chances_are_those_of_a_solved_ending_whatever_the_rival_really_holds(agent):
    # Ruffing wins the game unless the last card is one of 12 trumps or 11 higher diamonds, and
    # then there is a cut. Discarding gets a cut, unless the last card is a trump.
    view = play(start(["5H 9S", "2S 3D"]), "5H").view()
    survive, win = (
        figures[0, [ko.Move("2S").id, ko.Move("3D").id]] for figures in agent.chances(view, rng())
    )
    assert win == pytest.approx([1 - 23 / 49 / 2, 37 / 49 / 2], abs=0.01)
    assert survive == pytest.approx([1, 37 / 49], abs=0.01)


def test_a_cautious_search_keeps_its_policys_move():
    view = start(["AH KS", "2H 3H"]).view()
    moves = [
        LookaheadAgent("greedy", worlds=2000, caution=caution).act(view, rng())[0]
        for caution in (1, 100)
    ]
    assert list(map(ko.Move, moves)) == ["KS", "AH"]
    with pytest.raises(ValueError, match="caution"):
        LookaheadAgent("greedy", caution=-1)


def test_rollouts_are_played_by_the_agent_given_for_them():
    view = midgame(5, 4).view()
    given, same, other = (
        LookaheadAgent(policy, worlds=50, rollouts=rollouts).preferences(view, rng())
        for policy, rollouts in [("greedy", "heuristic"), ("heuristic", None), ("greedy", None)]
    )
    assert (given == same).all()
    assert (given != other).any()


def test_a_rollout_plays_to_the_rounds_end_and_leaves_the_batch_alone():
    batch = midgame(50, 10, num_players=3)
    before, first = batch.observe(), batch.random_actions(rng())
    chances = rollout(batch, "greedy", rng(), first=first)
    assert (batch.observe() == before).all()
    assert chances.sum(axis=1) == pytest.approx(1)
    assert playout_summary(batch, 1, rng())[:, 0] == pytest.approx(
        rollout(batch, "greedy", rng())[np.arange(50), batch.current_player]
    )
    batch.step(first)
    for _ in range(10):
        batch.step(ko.load_agent("greedy").act(batch.view(), None))
    assert ((chances > 0) == batch.alive).all()
    with pytest.raises(ko.IllegalActionError):
        rollout(batch, "greedy", rng(), first=np.zeros(50, int))
    with pytest.raises(ValueError, match="table from round_values"):
        rollout(batch, "greedy", rng(), values=np.zeros((2, 2)))


SMALL = {"ranks": 4, "hand_size": 3, "trump": None}
MINE = "JH KD JC"


def posterior(policy, moves):
    """By brute force: each hand that the rival, who called and led, could have been dealt."""
    deck, found = [card for card in CARDS if card[0] in "JQKA"], Counter()
    shown = [move for move in moves.split() if len(move) == 2 and move not in MINE]
    for rest in itertools.combinations(
        [c for c in deck if c not in [*MINE.split(), *shown]], 3 - len(shown)
    ):
        env, chance = start([" ".join([*shown, *rest]), MINE], **SMALL), 1.0
        for move in moves.split():
            if (view := env.view()).seat[0] == 0:
                own = getattr(policy, "probabilities", lambda v: np.eye(56)[policy.act(v, None)])
                chance *= own(view)[0, ko.Move(move).id]
            play(env, move)
        found[" ".join(rest)] = chance
    return {hand: chance / found.total() for hand, chance in found.items() if chance}


def belief(view, policy, worlds=30_000):
    sampled = sample_worlds(view, worlds, rng())
    weights, found = weigh_worlds(view, sampled, policy, rng())[0], Counter()
    for hand, weight in zip(map(text, sampled.view(seat=0).hand), weights, strict=True):
        found[hand] += weight
    return +found


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "champion:any_rules=true,temperature=2"])
@pytest.mark.parametrize("moves", ["S AS", "H AC JC AH"])
def test_beliefs_agree_with_enumeration(name, moves):
    policy, view = (
        ko.load_agent(name),
        play(start(["AS QS JS" if "AS" in moves else "AC AH QH", MINE], **SMALL), moves).view(),
    )
    truth, found = posterior(policy, moves), belief(view, policy)
    assert max(truth.values()) > 1.3 / len(belief(view, "random", 2000))  # there is news in it
    assert sum(abs(found[hand] - truth.get(hand, 0)) for hand in {*found, *truth}) < 0.06


def test_a_move_that_the_policy_would_never_make_is_passed_over():
    # Greedy names diamonds only with the ace, and would then lead that. The call still tells.
    view = play(start(["AS QS JS", "JD QD KD"], **SMALL), "D QS").view()
    found = belief(view, "greedy", 2000)
    assert found.total() == pytest.approx(1)
    assert all("AD" in hand for hand in found)


def drawn_exactly(batch, policy, wanted, truth=None):
    posterior = Posterior(batch.view(), ko.load_agent(policy), rng())
    return posterior.worlds(np.arange(len(batch)), wanted, truth)


def ranks_held(games):
    """(games, seats from the one on turn): the mean rank in each rival's hand."""
    players = games.rules.num_players
    seats = ((games.current_player + n) % players for n in range(1, players))
    hands = np.stack([games.view(seat=seat).hand for seat in seats], axis=1)
    return hands @ (np.arange(52) % 13) / hands.sum(axis=2)


@pytest.mark.slow
@pytest.mark.parametrize(("players", "moves"), [(2, 5), (4, 9)])
def test_with_the_true_world_among_them_two_worlds_give_no_bias(players, moves):
    batch, greedy = ko.Batch(6000, players, seed=0), ko.load_agent("greedy")
    for _ in range(moves):
        batch.step(greedy.act(batch.view(), None))
    believed = 0
    for worlds, game, weight in drawn_exactly(batch, greedy, 2, batch):
        believed += weight / np.bincount(game, weight)[game] @ ranks_held(worlds) / len(batch)
    truth = ranks_held(batch).mean(axis=0)
    assert believed == pytest.approx(truth, abs=0.06)
    uninformed = ranks_held(sample_worlds(batch.view(), 1, rng())).mean(axis=0)
    assert uninformed != pytest.approx(truth, abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "champion:any_rules=true,temperature=2"])
def test_taking_the_rivals_one_at_a_time_gives_the_joint_posterior(name):
    batch, policy = ko.Batch(6, 4, seed=3, ranks=5, hand_size=4), ko.load_agent(name)
    for _ in range(6):
        batch.step(policy.act(batch.view(), rng()))
    jointly = sample_worlds(batch.view(), 8000, rng())
    weights = weigh_worlds(batch.view(), jointly, policy, rng(), keep=0)
    truth = np.einsum("gw,gws->gs", weights, ranks_held(jointly).reshape(6, -1, 3))
    found = np.zeros((6, 3))
    for worlds, game, weight in drawn_exactly(batch, policy, 1024):
        np.add.at(
            found, game, (weight / np.bincount(game, weight)[game])[:, None] * ranks_held(worlds)
        )
    assert found == pytest.approx(truth, abs=0.15)


def test_the_posterior_has_no_world_for_a_move_that_the_policy_never_makes():
    env = play(start(["AS QS JS", "JD QD KD"], **SMALL), "D QS")
    (belief,) = Posterior(env.view(), ko.load_agent("greedy"), rng()).worlds(np.arange(1), 100)
    assert len(belief.worlds) == 0


def test_worlds_of_another_view_are_refused():
    view = midgame(4).view()
    with pytest.raises(ValueError, match="sample_worlds"):
        weigh_worlds(view, sample_worlds(midgame(4, seed=1).view(), 3, rng()), "greedy", rng())


@pytest.mark.parametrize("rules", [{"num_players": 2}, {"num_players": 3, "dogs_life": True}])
def test_a_round_is_settled_when_all_have_a_trick_and_the_leader_cannot_be_caught(rules):
    seen = 0
    for steps in range(8, 40):
        view = midgame(300, steps, **rules).view()
        view = view[~view.done]
        second, first = np.sort(view.tricks, axis=1)[:, -2:].T
        out_of_reach = first - second > view.hand_size - view.tricks.sum(axis=1)
        assert (is_settled(view) == out_of_reach & ((view.tricks > 0) == view.alive).all(1)).all()
        seen += is_settled(view).sum()
    assert seen > 50


def test_a_rollout_of_a_finished_game_gives_the_win_to_those_still_in():
    won, stopped = midgame(20, 200), ko.Batch(20, 3, seed=0, illegal_action="forfeit")
    with pytest.warns(match="forfeit"):
        stopped.step(stopped.action_mask().argmin(axis=1))
    assert (rollout(won, "greedy", rng()) == won.alive).all()
    assert (rollout(stopped, "greedy", rng()) == stopped.alive / 2).all()


WRONG = {
    "view must be a View": lambda b: sample_worlds(b, 2, rng()),
    "unknown option 'ranks'": lambda b: sample_worlds(b.view(), 2, rng(), ranks=3),
    "worlds must be a Batch": lambda b: weigh_worlds(b.view(), 3, "greedy", rng()),
    "rng must be": lambda b: rollout(b, "champion:temperature=1", 0),
    "batch must be a Batch": lambda b: playout_summary(b.view(), 1, rng()),
    "rules must be a Rules": lambda b: round_values({"num_players": 2}),
    "is not an agent": lambda b: round_values(b.rules, np.zeros(2)),
    "table from round_values": lambda b: LookaheadAgent("greedy", values={"a": 1}),
    "any_rules must be": lambda b: ko.load_agent("expert:any_rules=no"),
    "progress must be a function": lambda b: solve("nash", progress=True),
    "overwrite must be": lambda b: solve("nash", overwrite="no"),
}


@pytest.mark.parametrize("cause", WRONG)
def test_an_argument_of_the_wrong_kind_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        WRONG[cause](midgame(3))


def test_numpy_values_do_for_pythons():
    view, three = midgame(2).view(), np.int32(3)
    worlds = sample_worlds(view, three, rng(), reward=np.str_("rank"))
    assert weigh_worlds(view, worlds, np.str_("greedy"), rng(), np.float32(1)).shape == (2, 3)
    assert playout_summary(worlds, three, rng()).shape == (6, 6)
    agent = LookaheadAgent("greedy", worlds=three, caution=np.float32(1))
    assert agent.act(view, rng()).shape == (2,)


def test_stepping_by_rounds_deals_on_and_leaves_finished_games_alone():
    batch, ends = ko.Batch(50, 3, seed=0), 0
    while not batch.done.all():
        playing = ~batch.done
        ended, chances = step_round(batch, batch.random_actions(rng()))
        ends += ended & playing
    assert (chances == batch.alive).all()
    assert (ends == batch.knockout_round.max(axis=1)).all()


def test_a_belief_function_steers_the_search():
    view, wanted = play(start(["5H 9S", "2S 3D"]), "5H").view(), ko.Move("2S").id

    def believing(card):
        def beliefs(view, worlds):
            return worlds.view(seat=0).hand[:, ko.Move(card).id].reshape(len(view), -1)

        return LookaheadAgent("greedy", beliefs, worlds=2000).chances(view, rng())[1][0, wanted]

    # After the ruff, the last diamond beats a club. It loses to a trump, and there is a cut.
    assert (believing("4C"), believing("AS")) == pytest.approx((1, 0.5))
    assert believing("5H") == pytest.approx(1 - 23 / 49 / 2, abs=0.02)  # no world fits


def test_a_value_function_gets_the_next_round_and_can_stand_in_for_the_table():
    def by_table(games):
        view = games.view()
        assert (view.trump < 0).all()
        caller = round_values(games.rules)[view.hand_size, games.alive.sum(axis=1)]
        others = (1 - caller) / (games.alive.sum(axis=1) - 1)
        return np.where(np.arange(3) == view.caller[:, None], caller[:, None], others[:, None])

    view = midgame(3, 7, num_players=3).view()
    usual, given = (
        LookaheadAgent("greedy", values=values, worlds=3000).chances(view, rng())
        for values in (None, by_table)
    )
    assert (given[0] == usual[0]).all()
    assert given[1] == pytest.approx(usual[1], abs=0.01)  # a tie is cut, and not averaged


def test_a_value_function_steers_the_search():
    view = play(start(["5H 9S", "2S 3D"]), "5H").view()
    moves = [
        LookaheadAgent(
            "greedy", values=lambda games, v=value: np.full((len(games), 2), v)
        ).preferences(view, rng())[0, [ko.Move("2S").id, ko.Move("3D").id]]
        for value in (0, 1)
    ]
    assert np.ravel(moves) == pytest.approx([26 / 49, 0, 1, 37 / 49], abs=0.06)


@pytest.mark.parametrize(
    ("part", "function", "cause"),
    [
        ("beliefs", lambda view, worlds: np.ones(len(worlds)), "a row of worlds for each game"),
        ("beliefs", lambda view, worlds: -np.ones((1, len(worlds))), "none negative"),
        ("beliefs", lambda view: 1, "beliefs failed: TypeError"),
        ("values", lambda games: np.ones(len(games)), "one for each game and seat"),
        ("values", lambda games: games.alive * np.nan, "from 0 to 1"),
    ],
)
def test_a_function_that_answers_wrongly_is_named(part, function, cause):
    with pytest.raises(ValueError, match=cause):
        LookaheadAgent("greedy", worlds=20, **{part: function}).act(midgame(1, 0).view(), rng())


class ByPast:
    """Plays low once it has had a choice of leads in this round, which it finds in its past."""

    def has_chosen(self, view):
        earlier, game = view.past()
        chose = (earlier.action_mask().sum(axis=1) > 1) & (earlier.round == view.round[game])
        return np.bincount(game, chose & (earlier.trump >= 0) & (earlier.led < 0), len(view)) > 0

    def act(self, view, rng):
        mask = view.action_mask()
        return np.where(self.has_chosen(view), mask.argmax(1), 55 - mask[:, ::-1].argmax(1))


class ByHistory(ByPast):
    def has_chosen(self, view):
        """With two players, a seat has led if it made an even-numbered play of the round."""
        played, made = view.played.sum(axis=(1, 2)), (view.history >= 0).sum(axis=1)
        place = np.arange(view.history.shape[1]) - (made - played)[:, None]
        leads = (place >= 0) & (place % 2 == 0) & (place < 2 * view.hand_size[:, None] - 2)
        return (leads & (view.history_seats == view.seat[:, None])).any(axis=1)


@pytest.mark.slow
def test_search_and_exact_values_show_an_agent_with_memory_its_true_past():
    rules = ko.Rules(2, 4, ranks=4)

    def figures(agent):
        search = LookaheadAgent(agent, agent, round_values(rules, agent, 200), worlds=20)
        views = (midgame(20, steps, **vars(rules)).view() for steps in (3, 5, 11, 12))
        exact = exploitability(agent, ko.Rules(2, 3, ranks=2))
        return [search.preferences(view, rng()).tolist() for view in views], exact

    assert figures(ByPast()) == figures(ByHistory())
    assert figures(ByPast())[1]["exact"]
