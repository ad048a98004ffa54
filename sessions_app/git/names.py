"""Branch and folder names, made from whatever a person calls their work."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from orca_web.platform.english import _

LONGEST_NAME = 80  # bytes
FALLBACK_NAME = "worktree"
# Git would take these for something other than a branch.
RESERVED = re.compile(r"((fetch|orig|merge|rebase|revert|bisect|cherry_pick)_)?head|[0-9a-f]{40}")
RESERVED_FOLDERS = ("refs", "heads", "tags", "remotes")
MOST_WORDS, LONGEST_SHORT_NAME, LONGEST_PREFIX = 4, 30, 40
FILLERS = re.compile(
    "a|an|the|please|can|could|would|should|you|i|we|me|my|our|us|let|lets|want|need|like|it|its"
    "|is|are|be|to|of|in|on|at|for|from|with|as|by|and|or|so|that|this|which"
)


def short_name(text: str) -> str:
    """The first few words that say something, from the first sentence that has any."""
    text = re.sub(r"^/\w+\s|\w+://\S+|['\u2019]\w\w?\b", " ", text.strip()[:1000].lower())
    for sentence in re.split(r"[.!?]\s|\n", unicodedata.normalize("NFC", text)):
        words = "".join(c if _is_in_a_word(c) else " " for c in sentence).split()
        if words := [word for word in words if not FILLERS.fullmatch(word)][:MOST_WORDS]:
            while len("-".join(words)) > LONGEST_SHORT_NAME and len(words) > 1:
                words.pop()
            return "-".join(words)[:LONGEST_SHORT_NAME]
    return FALLBACK_NAME


def branch_prefix(typed: str) -> str:
    """Raises ValueError. One that ends in a letter or a digit gets a slash."""
    prefix = typed.strip()
    prefix += "/" if prefix[-1:].isalnum() else ""
    if len(prefix) > LONGEST_PREFIX or unused_branch(f"{prefix}x", (), ()) != f"{prefix}x":
        raise ValueError(
            _("must begin a branch's name, in up to %(n)d characters.") % {"n": LONGEST_PREFIX}
        )
    return prefix


def unused_branch(name: str, refs: Collection[str], remotes: Collection[str]) -> str:
    """A valid name that clashes with none of `refs`, even where the file system ignores case."""
    wanted = _slug(name)
    blocked = {_folded(ref) for ref in (*refs, *remotes)}
    folders = {folder for ref in refs for folder in _folders(ref)}
    # Refs are files, so `fix/typo` can stand neither beside the branch `fix` nor beside `Fix/a`.
    no_folder = blocked | {_folded(folder) for folder in folders} | set(RESERVED_FOLDERS)
    if any(_folded(folder) in no_folder and folder not in folders for folder in _folders(wanted)):
        wanted = wanted.replace("/", "-")
    blocked |= {_folded(folder) for folder in folders}
    return next(
        branch
        for branch in _numbered(wanted)
        if _folded(branch) not in blocked and not RESERVED.fullmatch(_folded(branch))
    )


def unused_folder(branch: str, siblings: Iterable[str]) -> str:
    blocked = {_folded(sibling) for sibling in siblings}
    wanted = _slug(branch.replace("/", "-"))
    return next(folder for folder in _numbered(wanted) if _folded(folder) not in blocked)


def _slug(name: str) -> str:
    """Words of any script, joined by dashes. A name that needs no change keeps its capitals."""
    name = unicodedata.normalize("NFC", name)
    slug = _tidy("".join(c if c in "/._" or _is_in_a_word(c) else "-" for c in name))
    if slug != name:
        slug = slug.lower()
    return _tidy(slug.encode()[:LONGEST_NAME].decode(errors="ignore")) or FALLBACK_NAME


def _tidy(slug: str) -> str:
    slug = re.sub(r"[-.]{2,}|\.(?=lock\b)", "-", slug, flags=re.IGNORECASE)
    return "/".join(filter(None, (part.strip("-.") for part in slug.split("/"))))


def _is_in_a_word(character: str) -> bool:
    # Many scripts write vowels as marks. Variation selectors are marks too, but belong to emoji.
    is_mark = unicodedata.category(character) in ("Mn", "Mc")
    return character.isalnum() or (is_mark and "VARIATION" not in unicodedata.name(character, ""))


def _folders(ref: str) -> list[str]:
    return [ref[:index] for index, character in enumerate(ref) if character == "/"]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))
