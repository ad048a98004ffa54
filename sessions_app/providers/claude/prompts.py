"""A message and its attachments, as Claude takes them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sessions_app.providers.contract import Json
from sessions_app.providers.events import Image

MENTION = re.compile(r'(?<![\x21-\x7e])@(?:"([^"\n]{1,1000})"|([^\s"]{1,1000})(?!\S))')
PUNCTUATION = ".,;:!?)]}'…、。？！"  # noqa: RUF001
# Each try asks the disk, on the loop that every chat shares.
MOST_MENTIONS, LONGEST_PUNCTUATION = 500, 5


def prompt_content(text: str, attachments: Sequence[Image | Path]) -> str | list[Json]:
    """Claude reads a file that is mentioned with @, and scales down an image that is too large."""
    mentions = [_mention(str(path)) for path in attachments if isinstance(path, Path)]
    text = "\n\n".join(filter(None, [text, *mentions]))
    images = [_block(image) for image in attachments if isinstance(image, Image)]
    if not images:
        return text
    return [*images, {"type": "text", "text": text}] if text else images


def with_exact_mentions(text: str, folder: Path) -> str:
    """Respells each mention of a file that Claude would miss, or take for another file."""

    def respelled(found: re.Match[str]) -> str:
        written = found[1] or found[2]
        shortest = len(written if found[1] else written.rstrip(PUNCTUATION))
        for end in range(len(written), shortest - 1, -1)[:LONGEST_PUNCTUATION]:
            name = written[:end]
            if name.strip("./") and os.path.lexists(folder / name):
                # Without quotes, it stops at the last ASCII letter or digit: "@café" is "caf".
                cut_short = not found[1] and not re.search(r"\w/?$", name, re.ASCII)
                return _mention(name) + written[end:] if cut_short or "#" in name else found[0]
        return found[0]

    return MENTION.sub(respelled, text, count=MOST_MENTIONS)


def _mention(path: str) -> str:
    """Claude cuts a path at a "#", as in "a.py#L1", unless it has several. So this adds a step
    into a folder named "#" and out again, which Claude resolves without looking for it."""
    if "#" in path:
        path = f"/#/..{path}" if path.startswith("/") else f"./#/../{path}"
    return f'@"{path}"'


def _block(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.encoded}
    return {"type": "image", "source": source}
