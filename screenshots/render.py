"""Draws the contents of a tmux pane as a PNG. Needs Pillow, pyte 0.8.2, and DejaVu and Noto CJK fonts."""

from __future__ import annotations

import functools
import re
import subprocess
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pyte
from PIL import Image, ImageColor, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, PADDING = 9, 18, 15, 12
COLOUR_NAMES = ("black", "red", "green", "brown", "blue", "magenta", "cyan", "white")

Rgb = tuple[int, ...]


@dataclass(frozen=True)
class Palette:
    """A terminal's own colours."""

    background: str
    foreground: str
    named: str

    def resolve(self, colour: str, default: str) -> Rgb:
        name = colour.removeprefix("bright")
        if name in COLOUR_NAMES:
            colour = self.named.split()[COLOUR_NAMES.index(name)]
        return ImageColor.getrgb("#" + (default if colour == "default" else colour))


DARK = Palette("171a21", "d5d9e2", "171a21 f07178 a3d182 e5c07b 74aefa c792ea 5ccfd0 d5d9e2")
LIGHT = Palette("ffffff", "24292f", "24292f cf222e 1a7f37 9a6700 0969da 8250df 1b7c83 f0f0f0")


@functools.cache
def font(pattern: str) -> ImageFont.FreeTypeFont:
    path = subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)
    return ImageFont.truetype(path, FONT_SIZE)


def screen_of(tmux: list[str]) -> pyte.Screen:
    size = subprocess.check_output([*tmux, "display", "-p", "#{pane_width} #{pane_height}"], text=True)
    text = subprocess.check_output([*tmux, "capture-pane", "-peN"], text=True).removesuffix("\n")

    def readable_by_pyte(match: re.Match[str]) -> str:
        # pyte has no dim, so blink stands in for it; and it would fix the first 16 colours itself.
        codes = re.findall(r"[34]8;2;\d+;\d+;\d+|[34]8;5;\d+|\d+", match[1])
        codes = [f"{c[0]}{int(c[5:]) % 8}" if re.fullmatch(r"[34]8;5;(\d|1[0-5])", c) else c for c in codes]
        return "\x1b[" + ";".join({"2": "5", "22": "22;25"}.get(code, code) for code in codes) + "m"

    screen = pyte.Screen(*map(int, size.split()))
    pyte.Stream(screen).feed(re.sub(r"\x1b\[([\d;]*)m", readable_by_pyte, text).replace("\n", "\r\n"))
    return screen


def render(tmux: list[str], palette: Palette, target: Path) -> None:
    """`tmux` is the command that reaches the pane's server."""
    screen = screen_of(tmux)
    edge = palette.resolve(screen.buffer[screen.lines - 1][screen.columns - 1].bg, palette.background)
    image = Image.new("RGB", (screen.columns * CELL_WIDTH + 2 * PADDING, screen.lines * CELL_HEIGHT + 2 * PADDING), edge)
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            if not cell.data:
                continue
            ink, paper = palette.resolve(cell.fg, palette.foreground), palette.resolve(cell.bg, palette.background)
            if cell.blink:
                ink = tuple((3 * a + 2 * b) // 5 for a, b in zip(ink, paper))
            if cell.reverse:
                ink, paper = paper, ink
            is_wide = unicodedata.east_asian_width(cell.data[0]) in "WF"
            left, top = PADDING + column * CELL_WIDTH, PADDING + row * CELL_HEIGHT
            right = left + CELL_WIDTH * (1 + is_wide) - 1
            draw.rectangle((left, top, right, top + CELL_HEIGHT - 1), fill=paper)
            if "▁" <= cell.data <= "█":
                # Terminals draw these to the cell's edges, and a font leaves seams between them.
                eighths = ord(cell.data[0]) - ord("▁") + 1
                draw.rectangle((left, top + CELL_HEIGHT * (8 - eighths) // 8, right, top + CELL_HEIGHT - 1), fill=ink)
                continue
            face = "Noto Sans CJK SC" if is_wide else "DejaVu Sans Mono" + (":bold" if cell.bold else "")
            draw.text((left, top + 14), cell.data, fill=ink, font=font(face), anchor="ls")
            if cell.underscore:
                draw.line((left, top + 16, right, top + 16), fill=ink)
    image.quantize(256, dither=Image.Dither.NONE).save(target, optimize=True)
