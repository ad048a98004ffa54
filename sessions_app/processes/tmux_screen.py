"""Turning what tmux knows of a terminal into output that brings a new one to the same state."""

import re
from dataclasses import dataclass

# The modes of input, by their flags in tmux's formats, and the sequence that turns each on.
INPUT_MODES = {
    b"keypad_cursor_flag": b"\x1b[?1h",
    b"keypad_flag": b"\x1b=",
    b"mouse_standard_flag": b"\x1b[?1000h",
    b"mouse_button_flag": b"\x1b[?1002h",
    b"mouse_all_flag": b"\x1b[?1003h",
    b"mouse_sgr_flag": b"\x1b[?1006h",
}
DRAWING_MODES = {
    b"cursor_flag": b"?25",
    b"wrap_flag": b"?7",
    b"origin_flag": b"?6",
    b"insert_flag": b"4",
}
FACTS = [
    *b"pane_width pane_height history_size cursor_x cursor_y".split(),
    *b"alternate_on alternate_saved_x alternate_saved_y".split(),
    *b"scroll_region_upper scroll_region_lower".split(),
    *INPUT_MODES,
    *DRAWING_MODES,
]
HEADING = b"orca-screen,"
REPLIES = 5
# It ends any sequence that was cut short, resets, and loads the characters that draw boxes.
RESET = b"\x18\x1bc\x1b)0"
PLAIN = b"\x1b[m\x0f"
PAINTS_SPACES = re.compile(rb"\x1b\[(?:\d+;)*(?:4[0-8]|10[0-7]|7)[;m]")


@dataclass(frozen=True)
class Screen:
    columns: int
    rows: int
    drawing: bytes


def questions(*, scrollback: bool) -> list[bytes]:
    """Their replies are the arguments of `screen_from`."""
    return [
        b"display -p '%s%s'" % (HEADING, b",".join(b"#{%s}" % name for name in FACTS)),
        b"capture-pane -peJ -E -1 -S " + (b"-" if scrollback else b"-1"),
        b"capture-pane -peJ",
        b"capture-pane -peJaq",  # what a full-screen program has covered
        b"capture-pane -pPC",  # a sequence that has only half arrived
    ]


def is_first_reply(reply: list[bytes]) -> bool:
    return bool(reply) and reply[0].startswith(HEADING)


def screen_from(
    heading: list[bytes],
    scrollback: list[bytes],
    shown: list[bytes],
    covered: list[bytes],
    unfinished: list[bytes],
) -> Screen:
    values = heading[0].removeprefix(HEADING).split(b",")
    fact = {name: int(value or 0) for name, value in zip(FACTS, values, strict=True)}
    columns, rows, top = fact[b"pane_width"], fact[b"pane_height"], fact[b"scroll_region_upper"]
    parts = [RESET, *(on for flag, on in INPUT_MODES.items() if fact[flag])]
    if fact[b"history_size"]:
        parts += [_text(scrollback), b"\r\n" * rows, b"\x1b[H"]
    if fact[b"alternate_on"]:
        parts += [_text(covered), _cursor(fact[b"alternate_saved_x"], fact[b"alternate_saved_y"])]
        parts += [b"\x1b[?1049h\x1b[H", b"\r\n".join(shown), PLAIN]
    else:
        parts.append(_text(shown))
    parts.append(b"\x1b[%d;%dr" % (top + 1, fact[b"scroll_region_lower"] + 1))
    for flag, mode in DRAWING_MODES.items():
        parts.append(b"\x1b[" + mode + (b"h" if fact[flag] else b"l"))
    parts.append(_cursor(fact[b"cursor_x"], fact[b"cursor_y"] - top * fact[b"origin_flag"]))
    return Screen(columns, rows, b"".join([*parts, *map(unescaped, unfinished)]))


def unescaped(text: bytes) -> bytes:
    """tmux writes a control character or a backslash as a backslash and three octal digits."""
    return text.decode("unicode_escape").encode("latin-1")


def _text(lines: list[bytes]) -> bytes:
    """Less the spaces that tmux pads lines with, which would be copied and wrapped as text."""
    kept = (line if PAINTS_SPACES.search(line) else line.rstrip(b" ") for line in lines)
    return b"\r\n".join(kept) + PLAIN


def _cursor(x: int, y: int) -> bytes:
    return b"\x1b[%d;%dH" % (y + 1, x + 1)
