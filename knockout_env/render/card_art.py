"""Our own drawings of the cards, made from shapes so that no font needs the suits."""

import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from ..core import RANKS
from ..game.notation import pretty

WIDTH, HEIGHT = 58, 82
SMOOTHING = 4  # shapes are drawn this much larger and scaled down, for soft edges
BLACK = "#1d2330"
RED = "#c8232f"
PAPER = "#fffdf7"
BLUE = "#2b4a8b"
INKS = (BLACK, RED, RED, BLACK)

Points = list[tuple[float, float]]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _heart(flip: int) -> Points:
    angles = [math.tau * n / 120 for n in range(120)]
    waves = ((1, 13), (2, -5), (3, -2), (4, -1))
    return [
        (0.92 * math.sin(t) ** 3, -flip * (sum(a * math.cos(k * t) for k, a in waves) + 2.5) / 16)
        for t in angles
    ]


def _disc(x: float, y: float, radius: float) -> Points:
    angles = [math.tau * n / 48 for n in range(48)]
    return [(x + radius * math.cos(t), y + radius * math.sin(t)) for t in angles]


def _shapes(suit: int) -> list[Points]:
    """A suit's symbol as polygons inside the square from -1 to 1."""
    stem = [(0.0, -0.1), (0.12, 0.65), (0.36, 0.98), (-0.36, 0.98), (-0.12, 0.65)]
    return [
        [
            _disc(0, -0.52, 0.43),
            _disc(-0.5, 0.17, 0.43),
            _disc(0.5, 0.17, 0.43),
            _disc(0, 0, 0.25),
            stem,
        ],
        [[(0.0, -1.0), (0.76, 0.0), (0.0, 1.0), (-0.76, 0.0)]],
        [_heart(1)],
        [[(0.95 * x, 0.86 * y - 0.2) for x, y in _heart(-1)], stem],
    ][suit]


def draw_suit(draw: ImageDraw.ImageDraw, suit: int, x: float, y: float, radius: float) -> None:
    for shape in _shapes(suit):
        draw.polygon([(x + radius * dx, y + radius * dy) for dx, dy in shape], INKS[suit])


@cache
def card_image(card: int | None) -> Image.Image:
    """A card's face, or with None its back."""
    k = SMOOTHING
    image = Image.new("RGBA", (WIDTH * k, HEIGHT * k))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, WIDTH * k - 1, HEIGHT * k - 1), 6 * k, PAPER, "#7d8590", k)
    if card is None:
        draw.rounded_rectangle((4 * k, 4 * k, (WIDTH - 4) * k, (HEIGHT - 4) * k), 4 * k, BLUE)
        for x in range(11, WIDTH - 8, 9):
            for y in range(11, HEIGHT - 8, 10):
                draw.regular_polygon((x * k, y * k, 3 * k), 4, 45, "#6f8fd0")
    else:
        suit = card // RANKS
        rank = pretty(card)[:-1]
        size = (16 if rank == "10" else 19) * k
        draw.text((12 * k, 14 * k), rank, INKS[suit], font(size), "mm", stroke_width=k // 2)
        draw_suit(draw, suit, 12 * k, 32 * k, 7 * k)
        draw_suit(draw, suit, 38 * k, 58 * k, 14 * k)
    return image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
