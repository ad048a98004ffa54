"""Links from text to a worktree's files. No host is asked, so a path is judged by its looks."""

import posixpath
import re
from dataclasses import dataclass
from html import escape
from urllib.parse import quote, unquote

from django.utils.safestring import SafeString

MOST_LINKS = 100  # in one piece of text
LONGEST = 400
# Without a folder, only these tell `cart.py:8` from `example.com:80`.
KNOWN = re.compile(
    r"""(?:^(?:Makefile|Dockerfile|Gemfile|Rakefile|Justfile|\.env|\.\w+(?:rc|ignore))|\w\.(?:
        astro|bash|c|cc|cfg|cjs|clj|conf|cpp|cs|css|csv|dart|erb|erl|exs?|go|gradle|graphql|h|hpp|hs
        |html?|ini|java|jsx?|jsonc?|kts?|less|lock|lua|mdx?|mjs|mts|nix|php|proto|pyi?|rb|rs|rst|sass
        |scala|scss|sh|sql|svelte|svg|swift|tex|tf|toml|tsx?|txt|vue|xml|ya?ml|zig|png|jpe?g|gif|webp
    ))$""",
    re.X,
)
EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,9}$")
# As people, compilers, GitHub and Python's tracebacks write it.
LINE = (
    r'(?::|#L|\((?=\d+,\d+\))|", line )(?P<line>\d{1,7})'
    r"(?:[:C]\d+|,\d+\))?(?:[-\u2013]L?\d+)?"  # a column, and the end of a range
)
IN_A_PATH = r"[\w./@+$~\[\]-]"
HAS_A_LINE = re.compile(LINE)
IN_TEXT = re.compile(rf"(?<![\w./@+$~\\\]-])(?!\[)(?P<path>{IN_A_PATH}++){LINE}(?!\w)")
WHOLE = re.compile(rf"(?P<path>[^:#*?<>{{}}|=\"'\n]+?)(?:{LINE}|\#[\w-]*)?")


@dataclass(frozen=True)
class FileLinks:
    root: str  # the worktree's folder
    # For a Markdown file of the worktree: its own folder there, and the address of its pictures.
    folder: str = ""
    pictures: str = ""

    def in_text(self, text: str) -> SafeString:
        """The text as HTML, in which each path that has a line is a link."""
        pieces, end = [], 0
        for found in IN_TEXT.finditer(text) if HAS_A_LINE.search(text) else ():
            if _is_named_as_a_file(found) and (tag := self.opening(found["path"], found["line"])):
                pieces += [escape(text[end : found.start()]), tag, escape(found[0]), "</a>"]
                end = found.end()
                if len(pieces) == 4 * MOST_LINKS:
                    break
        return SafeString("".join(pieces) + escape(text[end:]))

    def for_code(self, code: str) -> str:
        """The opening tag for a code span, if it is nothing but a path with a folder or a line."""
        is_short_word = len(code) <= LONGEST and " " not in code.removeprefix(self.root)
        found = (
            is_short_word and ("/" in code or ":" in code or "#" in code) and WHOLE.fullmatch(code)
        )
        if not found or not _is_named_as_a_file(found) or not (found["line"] or "/" in code):
            return ""
        return self.opening(found["path"], found["line"])

    def for_address(self, address: str) -> str:
        """The opening tag for a Markdown link."""
        found = len(address) <= LONGEST and WHOLE.fullmatch(address)
        if not found or not (self.pictures or found["line"] or EXTENSION.search(found["path"])):
            return ""
        if found["line"] and ":" in address and not _is_named_as_a_file(found):  # such as tel:123
            return ""
        return self.opening(self._from_file(unquote(found["path"])), found["line"])

    def picture(self, address: str) -> str:
        """Where a Markdown file's own picture is served."""
        found = self.pictures and len(address) <= LONGEST and WHOLE.fullmatch(address)
        path = found and self._inside(self._from_file(unquote(found["path"])))
        return f"{self.pictures}?path={quote(path)}" if path else ""

    def opening(self, path: str, line: object = None) -> str:
        if not (inside := self._inside(path)):
            return ""
        at = f' data-line="{line}"' if line else ""
        return (
            f'<a href="#" class="to-file" data-side-show="files" data-path="{escape(inside)}"{at}>'
        )

    def _from_file(self, path: str) -> str:
        is_beside = self.pictures and not path.startswith("//")
        return posixpath.join(self.folder, path).removeprefix("/") if is_beside else path

    def _inside(self, path: str) -> str:
        path = posixpath.normpath(path).removeprefix(f"{self.root}/")
        is_ours = path.partition("/")[0] not in ("", ".", "..", "~", ".git")
        return path if is_ours and path.isprintable() else ""


def _is_named_as_a_file(found: re.Match[str]) -> bool:
    folder, _, name = found["path"].rpartition("/")
    return bool(KNOWN.search(name) or (folder and found["line"] and EXTENSION.search(name)))
