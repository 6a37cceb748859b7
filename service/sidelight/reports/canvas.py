"""The dark page that key images are drawn on."""

from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from sidelight.reports.encoding import plain

Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]  # Left, top, right and bottom.

BACKGROUND: Colour = (14, 17, 22)
INK: Colour = (232, 235, 240)
MUTED: Colour = (160, 168, 180)
RULE: Colour = (70, 78, 90)
MARK: Colour = (255, 196, 61)
AGAINST: Colour = (110, 170, 255)
WARNING: Colour = (255, 128, 110)
LINE_SPACING = 1.35


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)

    def text(
        self, x: float, y: float, words: str, size: int = 15, colour: Colour = INK, align: float = 0
    ) -> None:
        """`align` is the share of the text that lies to the left of x."""
        x -= align * text_width(words, size)
        for word in plain(words).split():
            mask, advance = _word(word, size)
            self.image.paste(colour, (round(x), round(y)), mask)
            x += advance

    def paragraph(
        self, x: float, y: float, width: float, words: str, size: int = 15, colour: Colour = INK
    ) -> float:
        """Returns the y below it."""
        for line in wrap(words, width, size):
            self.text(x, y, line, size, colour)
            y += size * LINE_SPACING
        return y


def text_width(words: str, size: int) -> float:
    return sum(_word(word, size)[1] for word in plain(words).split()) - _space(size)


def wrap(words: str, width: float, size: int) -> list[str]:
    lines: list[list[str]] = []
    room = 0.0
    for word in plain(words).split():
        advance = _word(word, size)[1]
        if advance - _space(size) > room:
            lines.append([])
            room = width
        lines[-1].append(word)
        room -= advance
    return [" ".join(line) for line in lines]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _space(size: int) -> float:
    return 0.28 * size


@lru_cache(maxsize=4096)
def _word(word: str, size: int) -> tuple[Image.Image, float]:
    """Setting type is most of a picture's cost, and the same words come in every picture."""
    length = _font(size).getlength(word)
    mask = Image.new("L", (round(length) + 2, round(size * LINE_SPACING) + 1))
    ImageDraw.Draw(mask).text((0, 0), word, fill=255, font=_font(size))
    return mask, length + _space(size)
