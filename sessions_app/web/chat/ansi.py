"""A command's output, with its colours as classes and every other escape dropped."""

import re
from collections.abc import Callable, Iterator

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from orca_web.platform.text import ESCAPE
from sessions_app.web.chat import bidi

COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
STYLES = {1: "bold", 2: "faint", 3: "italic", 4: "underline"}
STYLES_OFF = {22: ("bold", "faint"), 23: ("italic",), 24: ("underline",)}


def render(output: str, as_html: Callable[[str], str] = escape) -> SafeString:
    # A progress bar draws each state over the last.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    pieces = ESCAPE.split("\n".join(lines))
    html: list[str] = [as_html(pieces[0])]
    look: dict[str, str] = {}
    for parameters, command, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if command == "m":
            codes = re.split("[;:]+", parameters)
            _apply(look, (int(code[:3]) if code.isdigit() else 0 for code in codes))
        classes = " ".join(f"ansi-{name}" for name in look.values())
        html.append(
            format_html('<span class="{}">{}</span>', classes, as_html(text))
            if look and text
            else as_html(text)
        )
    return bidi.in_code("".join(html))


def _apply(look: dict[str, str], codes: Iterator[int]) -> None:
    """Backgrounds are left out: chosen for a terminal, they would not suit both of our themes."""
    for code in codes:
        if code == 0:
            look.clear()
        elif code in STYLES:
            look[STYLES[code]] = STYLES[code]
        elif code in STYLES_OFF:
            for name in STYLES_OFF[code]:
                look.pop(name, None)
        elif 30 <= code <= 37 or 90 <= code <= 97:
            look["colour"] = COLOURS[code % 10]
        elif code == 39:
            look.pop("colour", None)
        elif code in (38, 48):
            colour = _nearest_colour(codes)
            if code == 38:
                look["colour"] = colour


def _nearest_colour(codes: Iterator[int]) -> str:
    if next(codes, 0) == 2:
        channels = [next(codes, 0) for _ in range(3)]
    elif (index := next(codes, 0)) < 16:
        return COLOURS[index % 8]
    else:  # a cube of six levels a side, and then greys
        channels = [(index - 16) // 6**power % 6 for power in (2, 1, 0)] if index < 232 else [0] * 3
    return COLOURS[sum(1 << bit for bit, level in enumerate(channels) if level > max(channels) / 2)]
