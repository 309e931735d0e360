"""Many games in little space: one seed deals them all, so only their moves are kept.

The file is a zip archive of a JSON header and of blocks of games. docs/formats.md has the layout.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict, cast, overload
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from ..core import family_seed, fresh_seed, longest_game
from ..encodings import AnyEncoding, checked_encoding
from ..game.batch import MAX_GAMES, Batch
from ..game.events import Reward, checked_reward
from ..game.playback import Playback, Transitions
from ..game.record import Record, record_of
from ..game.rules import Rules, rules_from
from ..game.single import Game
from ..game.view import Ints
from ..util.checks import flag, one_of, show, valid_seed, whole_number
from ..util.files import (
    Output,
    StrPath,
    as_path,
    blamed_on,
    check_format,
    opened,
    replacing,
)
from ..util.interrupts import deferred, interruptible
from ..util.json_text import json_values
from ..util.pickling import stored

FORMAT = "knockout-dataset/1"
ENV = "KnockoutWhist-v0"
HEADER = "header.json"
ZIP_MARK = b"PK\3\4"
BLOCK = 4096  # games that are stored, and shuffled, together
MOST_GAMES = 10**9
MAX_FILE_BYTES = 2**40
MAX_MEMBER_BYTES = 2**22

Actions = NDArray[np.int8]  # (games, moves), each game's padded with -1


class Header(TypedDict):
    format: str
    env: str
    rules: dict[str, int | str]
    seed: int
    agents: list[str]
    games: int
    moves: int


@stored(header="_header", drop=["_last_read"])
class Dataset(Sequence[Record]):
    """The games in a file from `record`. `dataset[i]` is one of them, as an ordinary record.

    It has the `rules`, the `seed`, the names of the `agents` by seat, and the number of `moves`.
    """

    _last_read: tuple[int, Actions] | None = None

    def __init__(self, path: StrPath) -> None:
        self.path = as_path(path).absolute()
        with self._archive() as archive:
            header = self._header = _header_in(archive)
            self.rules = rules_from(header["rules"])
            self.seed = valid_seed(header["seed"])
            self.agents = header["agents"]
            self.moves = whole_number("moves", header["moves"], 1, MAX_FILE_BYTES)
            whole_number("games", header["games"], 1, MOST_GAMES)
            self._check_header(archive)

    def __len__(self) -> int:
        return self._header["games"]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} game(s), {self.rules}>"

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice):
            return [self[game] for game in range(len(self))[index]]
        if not isinstance(index, int | np.integer):
            raise ValueError(f"a game is chosen by a whole number or a slice, not {show(index)}")
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no game {index} among the {len(self):,} of {self.path}")
        number = range(len(self))[index]
        block, place = divmod(number, BLOCK)
        if not (read := self._last_read) or read[0] != block:
            with self._archive() as archive:
                read = self._last_read = block, self._block(archive, block)
        game = Game.dealt(self.rules, family_seed(self.seed, number))
        with blamed_on(f"{self.path} is damaged: game {number}"):
            for action in read[1][place][read[1][place] >= 0].tolist():
                if not game.allows(action):
                    raise ValueError(game.objection(action))
                game.play(action)
            if not game.over:
                raise ValueError("its moves end before it does")
        return record_of(game)

    def batches(
        self,
        size: int,
        *,
        encoding: AnyEncoding = "flat",
        reward: Reward = "win",
        shuffle: bool = True,
        seed: int | None = None,
        next_action_mask: bool = False,
        worker: int = 0,
        workers: int = 1,
    ) -> Iterator[Transitions]:
        """Every move once, as dicts of arrays of `size` rows, and the rest in a last one.

        `next_observation` is what the same seat sees when it next acts, and `reward` all that it
        is paid until then. It is `done` when it is knocked out or the game is over. Of
        several `workers`, each streams its own share of the games.
        """
        size = whole_number("size", size, 1, MAX_GAMES)
        encoding = checked_encoding(encoding)
        reward = checked_reward(reward)
        next_masks = flag("next_action_mask", next_action_mask)
        workers = whole_number("workers", workers, 1, MOST_GAMES)
        worker = whole_number("worker", worker, 0, workers - 1)
        share = range(len(self) * worker // workers, len(self) * (worker + 1) // workers)
        blocks = np.arange(share.start // BLOCK, -(-share.stop // BLOCK) if share else 0)
        rng = np.random.default_rng(fresh_seed() if seed is None else valid_seed(seed))
        order: Callable[[int], Ints] = rng.permutation if flag("shuffle", shuffle) else np.arange

        def batches() -> Iterator[Transitions]:
            pieces = []
            wanted = size
            for playback in self._playbacks(blocks[order(len(blocks))], share, reward):
                left = playback.decisions[order(len(playback.decisions))]
                while len(left):
                    taken, left = np.split(left, [wanted])
                    pieces.append(playback.transitions(taken, encoding, next_masks))
                    wanted -= len(taken)
                    if not wanted:
                        yield _joined(pieces)
                        pieces = []
                        wanted = size
            if pieces:
                yield _joined(pieces)

        return batches()

    def _playbacks(self, blocks: Ints, share: range, reward: Reward) -> Iterator[Playback]:
        with self._archive() as archive:
            for block in blocks.tolist():
                first = block * BLOCK
                numbers = np.arange(max(first, share.start), min(first + BLOCK, share.stop))
                actions = self._block(archive, block)[numbers - first]
                yield Playback(dealt(self.rules, self.seed, numbers, reward), actions, numbers)

    @contextmanager
    def _archive(self) -> Iterator[ZipFile]:
        with opened(self.path, MAX_FILE_BYTES) as file, blamed_on(str(self.path)):
            if file.read(len(ZIP_MARK)) != ZIP_MARK:
                raise ValueError("it is not a dataset, as `knockout record` writes them")
            with _as_damage():
                archive = ZipFile(file)
            with archive:
                yield archive

    def _check_header(self, archive: ZipFile) -> None:
        """Against the blocks. Their games' lengths come first, so little of each is read."""
        last = (len(self) - 1) // BLOCK
        moves = 0
        if len(archive.filelist) == last + 2:
            moves = int((self._block(archive, last) >= 0).sum())
            with _as_damage():
                for block in range(last):
                    head = _member(archive, f"{block}", 4 * BLOCK)
                    raw = zlib.decompressobj().decompress(head, 2 * BLOCK)
                    moves += int(np.frombuffer(raw, "<u2", BLOCK).sum())
        seats = len(self.agents) if isinstance(self.agents, list) else 0
        if (moves, seats) != (self.moves, self.rules.num_players):
            raise ValueError("it is damaged: its header disagrees with its blocks")

    def _block(self, archive: ZipFile, block: int) -> Actions:
        if _header_in(archive) != self._header:
            raise ValueError("it has been replaced since it was opened")
        games = min(BLOCK, len(self) - block * BLOCK)
        with _as_damage():
            raw = zlib.decompressobj().decompress(_member(archive, f"{block}"), MAX_MEMBER_BYTES)
            lengths = np.frombuffer(raw, "<u2", games)
            made = (
                np.arange(longest_game(self.rules.num_players, self.rules.hand_size))
                < lengths[:, None]
            )
            actions = np.full(made.shape, -1, np.int8)
            actions[made] = np.frombuffer(raw, np.int8, offset=lengths.nbytes)
        return actions


def dealt(rules: Rules, seed: int, numbers: Ints, reward: Reward = "win") -> Batch:
    """Some games of a dataset, at their start."""
    return Batch(len(numbers), seed=family_seed(seed, numbers), reward=reward, rules=rules)


def is_dataset(path: StrPath) -> bool:
    """Whether a file starts as one does. A pipe never does, since looking would empty it."""
    if not as_path(path).is_file():
        return False
    with opened(path, MAX_FILE_BYTES) as file:
        return file.read(len(ZIP_MARK)) == ZIP_MARK


def write_dataset(
    path: Output, blocks: Iterable[Actions], rules: Rules, seed: int, agents: list[str]
) -> None:
    """Each block but the last holds BLOCK games. Whatever stops them, those that came are kept.

    That is then raised again, saying so, unless it was Ctrl-C or another signal.
    """
    games = moves = 0
    stop: BaseException | None = None
    with interruptible(), replacing(path) as file, ZipFile(file, "w") as archive:
        try:
            for number, actions in enumerate(blocks):
                made = actions >= 0
                lengths = np.count_nonzero(made, axis=1).astype("<u2")
                # Moves do not repeat in runs, so the search for those would only cost time.
                packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
                packed = packer.compress(lengths.tobytes() + actions[made].tobytes())
                with deferred():
                    archive.writestr(ZipInfo(f"{number}"), packed + packer.flush())
                    games += len(actions)
                    moves += int(lengths.sum())
        except BaseException as error:
            if not games or len(archive.filelist) != -(-games // BLOCK):  # or one is half written
                raise
            stop = error
        header = Header(
            format=FORMAT,
            env=ENV,
            rules=vars(rules),
            seed=seed,
            agents=agents,
            games=games,
            moves=moves,
        )
        archive.writestr(ZipInfo(HEADER), json.dumps(header))
    if stop and not isinstance(stop, KeyboardInterrupt):
        kept = f"The {games:,} games before that are saved in {path}."
        if isinstance(stop, ValueError):
            raise ValueError(f"{stop}\n{kept}") from stop
        stop.add_note(kept)
        raise stop


def _header_in(archive: ZipFile) -> Header:
    if HEADER not in archive.NameToInfo:
        raise ValueError(f"it is damaged, or is another kind of archive: it has no {HEADER}")
    with _as_damage():
        (header,) = map(dict, json_values(_member(archive, HEADER).decode()))
    check_format(header.get("format"), "dataset")
    if not (header.keys() >= Header.__required_keys__ and isinstance(header["rules"], dict)):
        raise ValueError("it is damaged: its header is not complete")
    one_of("its env", header["env"], [ENV])
    return cast(Header, header)


def _member(archive: ZipFile, name: str, size: int = MAX_MEMBER_BYTES) -> bytes:
    with archive.open(name) as member:
        return member.read(size)


@contextmanager
def _as_damage() -> Iterator[None]:
    """A zip reader has many ways to fail on a few wrong bytes."""
    try:
        yield
    except (
        BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError, zlib.error
    ) as error:  # fmt: skip
        raise ValueError(f"it is damaged or cut short ({error})") from None


def _joined(pieces: list[Transitions]) -> Transitions:
    if len(pieces) == 1:
        return pieces[0]
    columns = cast(list[dict[str, Ints]], pieces)
    joined = {key: np.concatenate([piece[key] for piece in columns]) for key in columns[0]}
    return cast(Transitions, joined)
