import copy
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, TABLES, play, play_randomly, random_action, random_game, start
from hypothesis import given
from hypothesis import strategies as st

import knockout_env as ko
from knockout_env.formats.record_files import MAX_FILE_BYTES
from knockout_env.game.record import FEW_RECORDS, continued, game_from

SAMPLE = json.loads((SAMPLES / "record-1.json").read_text())


@pytest.mark.slow
@given(st.sampled_from(TABLES), st.integers(0, 2**63 - 1), st.integers(0, 200), st.booleans())
def test_saving_and_loading_gives_the_same_game(rules, seed, moves, keep_seed):
    env = random_game(seed, moves, **rules)
    record = env.record() | ({} if keep_seed else {"seed": None})
    ko.save_records("game.json", record, overwrite=True)
    assert ko.load_records("game.json") == [record]
    resumed = ko.env_from_record(record)
    assert (resumed.state() == env.state()).all()
    assert resumed.infos == env.infos
    if keep_seed:
        assert play_randomly(resumed).record() == play_randomly(env).record()


def test_a_record_turns_into_the_env_at_any_move_without_its_seed():
    env, rng, states = random_game(2, 0, dogs_life=True), np.random.default_rng(0), []
    while not all(env.terminations.values()):
        states.append(env.state())
        env.step(random_action(env, rng))
    for move, state in enumerate([*states, env.state()]):
        assert (ko.env_from_record(env.record() | {"seed": 99}, move).state() == state).all()
    with pytest.raises(ValueError, match="move must be from 0"):
        ko.env_from_record(env.record(), len(states) + 1)


@pytest.mark.parametrize("reward", ["win", "rank", "tricks"])
def test_arrays_for_imitation_are_what_the_env_gave(reward):
    env, rng, steps = random_game(4, 0, reward=reward), np.random.default_rng(0), []
    while not all(env.terminations.values()):
        agent, seen, action = env.agent_selection, env.last()[0], random_action(env, rng)
        env.step(action)
        steps.append((agent, seen, action, env.rewards))
    observations, masks, actions, returns = ko.record_arrays([env.record()] * 2, reward)
    for n, (agent, seen, action, _) in enumerate(steps):
        assert (observations[n] == seen["observation"]).all()
        assert (masks[n] == seen["action_mask"]).all()
        assert actions[n] == action
        assert returns[n] == pytest.approx(sum(step[3][agent] for step in steps[n:]), abs=1e-6)
    assert len(actions) == 2 * len(steps)


@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize("position", [{}, {"caller": 0}])
def test_games_from_positions_and_forfeits_are_recorded(position):
    env = play(start(["AS 2H", "", "3H 4H"], position=position, illegal_action="forfeit"), "2H 2C")
    assert ko.env_from_record(env.record()).record() == env.record()
    assert (env.record()["forfeit"], env.record()["winner"]) == (2, 0)
    assert ko.record_arrays(env.record())[3].tolist() == [1] * (1 + len(position))


def test_a_record_of_format_1_still_opens():
    assert ko.load_records(SAMPLES / "record-1.json") == [SAMPLE]


@pytest.mark.parametrize("name", ["many.json", "many.jsonl"])
def test_many_records_share_a_file_that_is_never_overwritten_unasked(name):
    ko.save_records(name, [SAMPLE] * 3)
    with pytest.raises(ValueError, match="already exists"):
        ko.save_records(name, SAMPLE)
    assert ko.load_records(name) == [SAMPLE] * 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_are_read_as_people_save_and_type_them(encoding):
    record = copy.deepcopy(SAMPLE)
    first, record["rules"]["num_players"] = record["rounds"][0], 2.0
    first["hands"] = [
        ", ".join(hand).replace("T", "10").replace("S", "♠").lower() for hand in first["hands"]
    ]
    text = "\n\n" + json.dumps(record, indent=2, ensure_ascii=False) + "\n\n"
    Path("game.json").write_text(text, encoding=encoding, newline="\r\n")
    assert ko.load_records("game.json") == [SAMPLE]


def second(record):
    return record["rounds"][1]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda r: second(r)["plays"].insert(2, second(r)["plays"][0]),
            "round 2, move 3: .* cannot play",
        ),
        (lambda r: second(r)["plays"].insert(0, "1X"), "round 2, move 1: '1X' is not a move"),
        (
            lambda r: second(r)["plays"].append("AS"),
            "round 2, move .* after the round's last trick",
        ),
        (lambda r: second(r)["plays"].pop(), "round 3: the round before is not finished"),
        (lambda r: second(r).update(trump=None), "round 2, move 1: trumps"),
        (lambda r: second(r).update(caller=None), "round 2: the caller must be"),
        (
            lambda r: second(r).update(
                dict.fromkeys(["caller", "leader"], 1 - second(r)["caller"])
            ),
            "caller must be",
        ),
        (lambda r: [hand.pop() for hand in second(r)["hands"]], "round 2: each hand must hold 6"),
        (lambda r: r["rounds"].pop(), "the deal of the next one is missing"),
        (lambda r: r["rounds"].append(r["rounds"][-1]), "the game was over"),
        (lambda r: r.update(winner=1 - r["winner"]), "the record's winner"),
        (lambda r: r.update(format="knockout-record/2"), "newer than this release"),
        (lambda r: r.update(format=None), "its format is None"),
        (lambda r: r["rules"].update(jokers=2), "unknown option 'jokers'"),
        (lambda r: r.update(players=["one"]), "2 names"),
    ],
)
def test_a_damaged_record_names_the_round_and_the_move(damage, cause):
    record = copy.deepcopy(SAMPLE)
    damage(record)
    with pytest.raises(ValueError, match=cause):
        ko.env_from_record(record)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.floats()
    | st.sampled_from(["", "S", "AS", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "hands"]), inner)
    ),
    max_leaves=5,
)
KEYS = [*SAMPLE, *SAMPLE["rounds"][0], "dogs", "forfeit", "players", "num_players", "lead"]


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from(KEYS), ANY_JSON), min_size=20, max_size=20
    )
)
def test_any_damage_gives_a_legal_game_or_a_message(changes):
    for where, key, value in changes:
        record = copy.deepcopy(SAMPLE)
        [record, record["rules"], *record["rounds"]][where][key] = value
        try:
            replayed = ko.env_from_record(record).record()
        except ValueError:
            continue
        assert [r["plays"] for r in replayed["rounds"]] == [r["plays"] for r in record["rounds"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no record"),
        (b'{"format": ', "not valid JSON at line 1"),
        (b'{"seed": 1, "seed": 2}', "given twice"),
        (b"[" * 10**6, "nested"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_a_file_that_is_no_record_is_refused(content, cause):
    Path("game.json").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        ko.load_records("game.json")


def test_a_file_past_the_limit_is_refused():
    with Path("huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        ko.load_records("huge.json")


@pytest.mark.parametrize("form", ["{suit}{rank}", "{suit} {rank}", "{rank} {suit}\ufe0f,"])
def test_a_suit_may_come_before_its_rank_or_stand_apart(form):
    def typed(cards):
        suits = dict(zip("CDHS", "♣♦♥♠", strict=True))
        return " ".join(form.format(rank=r.replace("T", "10"), suit=suits[s]) for r, s in cards)

    rounds = [
        one | {"hands": list(map(typed, one["hands"])), "plays": typed(one["plays"])}
        for one in SAMPLE["rounds"]
    ]
    assert ko.env_from_record(SAMPLE | {"rounds": rounds}).record() == SAMPLE


@pytest.mark.filterwarnings("ignore:.*forfeited")
def test_arrays_of_many_records_are_those_of_each_whatever_its_table():
    forfeited = random_game(1, 30, illegal_action="forfeit")
    forfeited.step(52)
    few = [SAMPLE, forfeited.record(), random_game(0, 0).record(), random_game(2).record()]
    alone = [ko.record_arrays(record, "rank") for record in few]
    together = ko.record_arrays(few * (FEW_RECORDS // 4 + 2), "rank")
    for column, parts in zip(together, zip(*alone, strict=True), strict=True):
        assert (column == np.concatenate(parts * (FEW_RECORDS // 4 + 2))).all()
    assert alone[1][3].min() < 0 < alone[1][3].max()


def test_numpy_values_are_saved_and_what_json_cannot_hold_is_refused():
    ko.save_records("game.json", SAMPLE | {"seed": np.int64(7), "scores": np.ones(2)})
    assert ko.load_records("game.json") == [SAMPLE | {"scores": [1, 1]}]
    with pytest.raises(ValueError, match="only what JSON can"):
        ko.save_records("game.json", [SAMPLE] * 3 + [SAMPLE | {"by": {1}}], overwrite=True)
    assert len(ko.load_records("game.json")) == 1


def test_records_without_a_seed_do_not_share_their_later_deals():
    record = random_game(0, 0).record() | {"seed": None}
    assert len(set(ko.Batch.from_records([record] * 50).seeds)) == 50
    assert len({ko.env_from_record(record).record()["seed"] for _ in range(5)}) == 5
    first, second = (
        ko.Batch.from_records([record, record, record | {"seed": 7}], seed=1) for _ in "12"
    )
    assert first.seeds.tolist() == second.seeds.tolist() == [*ko.Batch(2, seed=1).seeds, 7]
    assert ko.env_from_record(record, seed=1).record()["seed"] == first.seeds[0]
    assert continued(record, game_from(record)) == record
