"""A game written out as cards, ready for JSON. It replays with every move checked."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from ..core import (
    CALL,
    KNOCK,
    NO_SUIT,
    family_seed,
    fresh_seed,
    has,
    next_opener,
    numba_problem,
    possible_callers,
    suppose_tricks,
)
from ..core import layout as at
from ..util.checks import is_dict, is_list, listed, show, valid_seed, whole_number
from ..util.files import blamed_on, check_format
from .notation import NAMES, SUIT_LETTERS, actions_in, members, parse_move, split_cards
from .position import KEYS, Position, game_at, position_of, start_at
from .rules import FIELDS, brief, rules_from
from .single import Game, Row, default_names

FORMAT = "knockout-record/1"
FEW_RECORDS = 200  # these are replayed in plain Python, in less time than Numba takes to load

Written = Mapping[str, object]  # a record or a round as it was given, not yet checked


class Round(Position):
    plays: list[str]


class Record(TypedDict):
    """docs/formats.md describes the keys. A record may have others, which are kept."""

    format: str
    rules: dict[str, int | str]
    seed: int | None
    winner: int | None
    rounds: list[Round]
    forfeit: NotRequired[int]
    players: NotRequired[list[str]]
    opponents: NotRequired[list[str]]
    mistake: NotRequired[dict[str, Any]]


def record_of(game: Game) -> Record:
    rounds: list[Round] = []
    for deal, moves in zip(game.deals, game.moves, strict=True):
        position = position_of(deal)
        if moves and deal[at.TRUMP] == NO_SUIT:
            call, *moves = moves
            position["trump"] = SUIT_LETTERS[call - CALL]
        rounds.append({**position, "plays": [NAMES[action] for action in moves]})
    record = Record(
        format=FORMAT, rules=brief(game.rules), seed=game.seed, winner=game.winner, rounds=rounds
    )
    return record if game.forfeited_by is None else record | {"forfeit": game.forfeited_by}


def game_from(record: object, compiled: bool = False, seed: int | None = None) -> Game:
    """Replay a record. Its own seed, or else `seed` or a fresh one, deals the rounds to come."""
    if not is_dict(record):
        raise ValueError(f"a record is a JSON object, not {show(record)}")
    check_format(record.get("format"), "record")
    if not is_dict(record.get("rules")):
        raise ValueError('the record needs "rules", as in {"num_players": 4}')
    rules = rules_from(dict(record["rules"]))
    rounds = record.get("rounds")
    given = seed if record.get("seed") is None else record["seed"]
    seed = fresh_seed() if given is None else valid_seed(given)
    if not is_list(rounds) or not len(rounds):
        raise ValueError('the record needs "rounds", a list with at least one round')
    players = player_names(record, rules.num_players)
    tricks = 0

    for number, written in enumerate(rounds, 1):
        with blamed_on(f"round {number}"):
            if not is_dict(written):
                raise ValueError(f"a round is a JSON object, not {show(written)}")
            if number == 1:
                position = {key: written[key] for key in KEYS if key in written}
                game = game_at(position, rules, seed, compiled)
            else:
                dealt, call = start_at(written, rules, seed)
                _replace_deal(game, number, dealt, tricks)
                if call is not None:
                    game.play(call)
            plays = split_cards(written.get("plays", []))
        tricks = _play_round(game, number, plays, players)
    with blamed_on(f"round {len(rounds)}, after move {len(plays)}"):
        _check_ending(game, record, len(rounds))
    return game


def games_from(records: Written | Iterable[Written], seed: int | None = None) -> Iterator[Game]:
    """Each record that has no seed gets its own, drawn from `seed`."""
    if isinstance(records, str | os.PathLike):
        raise ValueError(f"give records, not a file's name: load_records({str(records)!r})")
    for number, record in enumerate(one_or_many(records), 1):
        with blamed_on(f"record {number}"):
            own = None if seed is None else family_seed(seed, number - 1)
            game = game_from(record, worth_compiling(number), own)
        yield game


def one_or_many(records: Any) -> Iterable[object]:
    return [records] if is_dict(records) or not np.iterable(records) else records


def games_at(
    records: Written | Iterable[Written], move: object, seed: object, options: Mapping[str, object]
) -> list[Game]:
    """Games under one set of rules, after `move` actions, to play on from with these options."""
    if clash := options.keys() & {*FIELDS, "rules"}:
        raise ValueError(f"the record sets the rules, so {min(clash)} cannot be given")
    seed = None if seed is None else valid_seed(seed)
    if not (games := list(games_from(records, seed))):
        raise ValueError("give at least one record")
    if seed is not None and all(g.seed != family_seed(seed, n) for n, g in enumerate(games)):
        raise ValueError("each record has its own seed, so seed cannot be given")
    moves = move if is_list(move) else [move] * len(games)
    if len(moves) != len(games):
        raise ValueError(f"move must be one number, or one for each of the {len(games)} records")
    for index, (game, made) in enumerate(zip(games, moves, strict=True)):
        if game.rules != games[0].rules:
            raise ValueError(f"record {index + 1} has {game.rules}, but the first {games[0].rules}")
        if made is not None:
            name = f"record {index + 1}: move" if len(games) > 1 else "move"
            games[index] = game.after(whole_number(name, made, 0, game.length))
    return games


def _play_round(game: Game, number: int, plays: list[object], players: list[str]) -> int:
    """Returns the tricks that were taken, a byte for each seat."""
    trumps_named = game.row[at.TRUMP] != NO_SUIT
    made, tricks = game.play_round(actions_in(plays)) if trumps_named else (0, 0)
    if made == len(plays):
        return tricks
    with blamed_on(f"round {number}, move {made + 1}"):
        action = parse_move(plays[made])
        if len(game.deals) > number:
            raise ValueError(f"{NAMES[action]} comes after the round's last trick")
        if not trumps_named or CALL <= action < KNOCK:
            raise ValueError('trumps belong under "trump", and come before the plays')
        raise ValueError(game.objection(action, players[game.turn]))


def _replace_deal(game: Game, number: int, dealt: Row, tricks: int) -> None:
    """Put the recorded deal in place of the seed's, if it can follow from the last round."""
    if len(game.deals) < number:
        raise ValueError("the game was over" if game.over else "the round before is not finished")
    expected = game.deals[-1]
    ended = game.deals[-2].copy()
    for column in (at.LIFE_LEFT, at.OUT_IN, at.FIRST_TURNED_UP, at.ORIGIN):
        dealt[column] = expected[column]
    if dealt == expected:
        return
    if dealt[at.ALIVE] != expected[at.ALIVE] or dealt[at.DOGS] != expected[at.DOGS]:
        truth = f"the seats still in are {list(members(expected[at.ALIVE]))}"
        if expected[at.DOGS_LIFE]:
            truth += f", and the dogs are {list(members(expected[at.DOGS]))}"
        raise ValueError(truth)
    if dealt[at.HAND_SIZE] != expected[at.HAND_SIZE]:
        raise ValueError(f"each hand must hold {expected[at.HAND_SIZE]} cards")
    suppose_tricks(ended, 0, tricks)
    callers = possible_callers(ended, 0)
    if not has(callers, dealt[at.CALLER]):
        raise ValueError(f"the caller must be {listed(members(callers))}, who took most tricks")
    ended[at.ALIVE] = expected[at.ALIVE]
    if dealt[at.OPENER] != (leader := next_opener(ended, 0, dealt[at.CALLER])):
        raise ValueError(f"the leader must be {leader}, on the dealer's left")
    game.deal_instead(dealt)


def _check_ending(game: Game, record: Written, rounds: int) -> None:
    if len(game.deals) > rounds:
        raise ValueError("the round is over, and the deal of the next one is missing")
    if record.get("forfeit") is not None:
        if game.over or record["forfeit"] != game.turn:
            raise ValueError(f"seat {show(record['forfeit'])} is not on turn to forfeit")
        game.forfeit()
    if record.get("winner", game.winner) != game.winner:
        truth = "nobody has won" if game.winner is None else f"seat {game.winner} has won"
        raise ValueError(f"the record's winner is {show(record['winner'])}, but {truth}")


def player_names(record: Written, players: int) -> list[str]:
    """The record's names by seat, with anything that could steer a terminal taken out."""
    given = record.get("players")
    if is_list(given):
        given = list(given)
    given = given or default_names(players)
    if (
        not is_list(given)
        or len(given) != players
        or not all(isinstance(name, str) for name in given)
    ):
        raise ValueError(f'"players" must be a list of {players} names, not {show(given)}')
    return [printable(name) for name in given]


def printable(text: str) -> str:
    """With a space for each character that could move the cursor or turn a sentence around."""
    if text.isprintable():
        return text
    return "".join(letter if _is_writing(letter) else " " for letter in text)


def _is_writing(letter: str) -> bool:
    """`str.isprintable` rejects parts of Persian words and emoji, and emoji newer than Python."""
    is_joiner = letter in "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
    is_in_flag = "\N{TAG SPACE}" <= letter <= "\N{CANCEL TAG}"
    is_unknown = unicodedata.category(letter) == "Cn"
    return letter.isprintable() or is_joiner or is_in_flag or is_unknown


def worth_compiling(records: int) -> bool:
    return records > FEW_RECORDS and not numba_problem()


def continued(written: Written, game: Game) -> Written:
    """A record brought up to date with its game. What has not changed stays as it was written."""
    before = record_of(game_from(written, seed=game.seed))
    now = record_of(game)
    old = zip(cast(list[Written], written["rounds"]), before["rounds"], now["rounds"], strict=False)
    rounds = [_updated(*versions) for versions in old] + now["rounds"][len(before["rounds"]) :]
    return {**_updated(written, before, now), "rounds": rounds}


def _updated(written: Written, before: Written, now: Written) -> Written:
    return {**written, **{key: value for key, value in now.items() if value != before.get(key)}}
