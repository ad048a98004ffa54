import re

MAX_BYTES = 20 * 1024 * 1024
MAX_PER_MESSAGE = 10
LONGEST_NAME = 200  # bytes; file systems allow 255

# The four formats that models read, and in which a browser runs no script.
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def image_type(content: bytes) -> str:
    """Judged by the content, since a model's API refuses an image whose stated type is wrong."""
    matching = (name for name, start in _IMAGE_SIGNATURES.items() if re.match(start, content, re.S))
    return next(matching, "")


def file_name(given: str) -> str:
    """A name that is safe as one part of a path, and between quotes in a prompt."""
    name = "".join(c if c.isprintable() and c not in '/\\"#' else "_" for c in given).strip()
    # The end is kept, for its extension.
    name = name.encode()[-LONGEST_NAME:].decode(errors="ignore")
    return name if name.strip(".") else "file"
