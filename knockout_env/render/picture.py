"""The table as a picture."""

import math
from functools import cache

from PIL import Image, ImageDraw

from ..core import KNOCK
from ..game.notation import SUIT_NAMES
from .card_art import HEIGHT, PAPER, SMOOTHING, WIDTH, card_image, draw_suit, font
from .phrases import counted, short_deck
from .scene import Scene, Seat

SIZE = (1024, 720)  # multiples of 16, as video encoders like
CENTRE = (512, 376)
TURNED_UP = (810, 654)  # clear of the hands, at any table size
ROOM = "#161b22"
RIM = "#5b3a21"
FELT = "#1e6b45"
GOLD = "#f5c542"
DIM = "#9aa7b2"
MINT = "#a9d3bc"
PINK = "#f08c8c"

Point = tuple[int, int]


def as_picture(scene: Scene) -> Image.Image:
    image = _empty_table().copy()
    draw = ImageDraw.Draw(image)
    _draw_heading(image, draw, scene)
    for number, seat in enumerate(scene.seats):
        angle = math.tau * (number - scene.nearest) / len(scene.seats)
        x, y = _around(angle, 400, 248)
        _draw_hand(image, seat, (x, y - 22))
        _draw_plate(draw, seat, (x, y + 48))
        _draw_played(image, draw, seat, _around(angle, 168, 108))
    if scene.trick_is_over:
        draw.text(CENTRE, "last trick", MINT, font(16), "mm")
    return image


def _around(angle: float, across: int, down: int) -> Point:
    """A point on an ellipse, clockwise from the bottom."""
    return round(CENTRE[0] - across * math.sin(angle)), round(CENTRE[1] + down * math.cos(angle))


@cache
def _empty_table() -> Image.Image:
    image = Image.new("RGB", (2 * SIZE[0], 2 * SIZE[1]), ROOM)
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((16, 100, 2 * SIZE[0] - 16, 2 * SIZE[1] - 16), 220, FELT, RIM, 14)
    x, y = 2 * CENTRE[0], 2 * CENTRE[1]
    draw.ellipse((x - 470, y - 322, x + 470, y + 322), "#1a5f3d")
    return image.reduce(2)


@cache
def _badge(suit: int) -> Image.Image:
    side = 32 * SMOOTHING
    image = Image.new("RGBA", (side, side))
    draw = ImageDraw.Draw(image)
    draw.ellipse((0, 0, side, side), PAPER)
    draw_suit(draw, suit, side / 2, side / 2, side / 3.2)
    return image.reduce(SMOOTHING)


def _draw_heading(image: Image.Image, draw: ImageDraw.ImageDraw, scene: Scene) -> None:
    draw.text((24, 26), f"Round {scene.round}", PAPER, font(22), "lm")
    draw.text((CENTRE[0], 26), scene.status, GOLD, font(20), "mm")
    for deck in short_deck(scene.ranks):
        draw.text((128, 27), deck, DIM, font(14), "lm")
    if scene.trump is None:
        draw.text((SIZE[0] - 24, 26), "No trumps yet", DIM, font(20), "rm")
    else:
        trumps = f"Trumps: {SUIT_NAMES[scene.trump]}"
        draw.text((SIZE[0] - 66, 26), trumps, PAPER, font(20), "rm")
        image.paste(_badge(scene.trump), (SIZE[0] - 56, 10), _badge(scene.trump))
    if scene.turned_up is not None:
        x, y = TURNED_UP
        _draw_card(image, scene.turned_up, TURNED_UP)
        draw.text((x + WIDTH // 2 + 8, y), "turned up", MINT, font(14), "lm")


def _draw_card(image: Image.Image, card: int | None, centre: Point) -> None:
    face = card_image(card)
    image.paste(face, (centre[0] - WIDTH // 2, centre[1] - HEIGHT // 2), face)


def _draw_hand(image: Image.Image, seat: Seat, centre: Point) -> None:
    x, y = centre
    hand = seat.hand
    is_hidden = None in hand
    step = 12 if is_hidden else 24
    rows = [hand]
    if not is_hidden and len(hand) > 7 and x != CENTRE[0]:  # the sides have no room for more
        rows = [hand[: len(hand) // 2], hand[len(hand) // 2 :]]
    for number, cards in enumerate(rows, 1):
        left = x - step * (len(cards) - 1) // 2
        raised = 42 * (len(rows) - number)
        for n, card in enumerate(cards):
            _draw_card(image, card, (left + n * step, y - raised))


def _draw_plate(draw: ImageDraw.ImageDraw, seat: Seat, centre: Point) -> None:
    x, y = centre
    lit = seat.on_turn or seat.note == "winner"
    draw.rounded_rectangle((x - 72, y - 23, x + 72, y + 23), 9, ROOM, GOLD if lit else None, 2)
    if seat.out:
        details = [seat.note]
        colour = PINK
    else:
        details = [counted(seat.tricks, "trick"), seat.note]
        colour = GOLD if seat.tricks else DIM
    draw.text((x, y - 9), seat.name, DIM if seat.out else PAPER, font(17), "mm")
    draw.text((x, y + 11), ", ".join(filter(None, details)), colour, font(14), "mm")


def _draw_played(image: Image.Image, draw: ImageDraw.ImageDraw, seat: Seat, centre: Point) -> None:
    x, y = centre
    if seat.played == KNOCK:
        draw.text(centre, "knock", PAPER, font(18), "mm")
    elif seat.played is not None:
        if seat.winning:
            across, down = WIDTH // 2 + 4, HEIGHT // 2 + 4
            draw.rounded_rectangle((x - across, y - down, x + across - 1, y + down - 1), 9, GOLD)
        _draw_card(image, seat.played, centre)
