from collections.abc import Iterable, Sequence

from typing_extensions import TypedDict

from review_app.rules.errors import ToolError

USUAL_PAGE, LONGEST_PAGE, BATCH = 3000, 6000, 12_000  # characters


class Page(TypedDict):
    range: list[int]
    total: int
    truncated: bool
    next_offset: int | None
    text: str


def page_of(text: str, offset: int, limit: int) -> Page:
    last = max(len(text) - 1, 0)
    if not 0 <= offset <= last:
        raise ToolError(
            "offset_out_of_range",
            f"This text has {len(text)} characters.",
            "Read from offset 0, or from the next_offset of the page before.",
            field="offset",
            valid=[0, last],
        )
    if not 1 <= limit <= LONGEST_PAGE:
        message = "The limit is out of range."
        raise ToolError("bad_limit", message, "Omit it.", field="limit", valid=[1, LONGEST_PAGE])
    end = min(offset + limit, len(text))
    return Page(
        range=[offset, end],
        total=len(text),
        truncated=end - offset < len(text),
        next_offset=end if end < len(text) else None,
        text=text[offset:end],
    )


def shares(sizes: Sequence[int]) -> list[int]:
    """How much of a batch each gets. What a short one leaves goes to the longer ones."""
    given, left = [0] * len(sizes), BATCH
    for done, place in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[place] = min(sizes[place], left // (len(sizes) - done))
        left -= given[place]
    return given


def merged(ranges: Iterable[Sequence[int]]) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, end in sorted(map(tuple, ranges)):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined
