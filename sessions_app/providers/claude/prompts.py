"""A message and its attachments, as Claude takes them."""

from collections.abc import Sequence
from pathlib import Path

from sessions_app.providers.contract import Json
from sessions_app.providers.events import Image


def prompt_content(text: str, attachments: Sequence[Image | Path]) -> str | list[Json]:
    """Claude reads a file that is mentioned with @, and scales down an image that is too large."""
    mentions = [f'@"{path}"' for path in attachments if isinstance(path, Path)]
    text = "\n\n".join(filter(None, [text, *mentions]))
    images = [_block(image) for image in attachments if isinstance(image, Image)]
    if not images:
        return text
    return [*images, {"type": "text", "text": text}] if text else images


def _block(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.encoded}
    return {"type": "image", "source": source}
