"""Files that git-crypt encrypts, in a sandbox that does not get its key.

A stand-in for the filter knows both forms of each secret that is unchanged, and refuses any other.
"""

import hashlib
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import filters_of
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.encryption import CIPHERTEXT_BEGINS, KEYS, LARGEST_COMPARED, unchanged_secrets
from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.trees import read_raw, some_of

FOLDER = "orca-crypt"
FILTER = """\
here=$(dirname "$0"); given=$(mktemp); trap 'rm -f "$given"' EXIT; cat > "$given"
id=$(git hash-object --no-filters "$given")
if [ -f "$here/$1/$id" ]; then cat "$here/$1/$id"; exit; fi
if [ ! -s "$given" ]; then exit; fi
if [ "$1" = clean ] && git cat-file -e "$id" 2>/dev/null; then cat "$given"; exit; fi
echo "$2 is encrypted by git-crypt, whose key is not in the sandbox. Leave it out." >&2
echo "The user can commit it, or update from the base, in Orca's Changes panel." >&2
exit 1
"""


def filter_settings(layout: Layout, keys: Iterable[str]) -> list[tuple[str, str]]:
    """While the repository is locked it has no such settings, and its files stay encrypted."""
    unlocked = {key.rpartition(".")[0] for key in keys if key.startswith(f"filter.{KEYS}")}
    script = shlex.quote(str(layout.common / FOLDER / "filter")).replace("%", "%%")
    settings = [(f"{name}.smudge", f"sh {script} smudge %f") for name in sorted(unlocked)]
    for name in sorted({f"filter.{KEYS}", *unlocked}):
        settings += [(f"{name}.clean", f"sh {script} clean %f"), (f"{name}.required", "true")]
    return settings if unlocked else [*settings, (f"filter.{KEYS}.smudge", "cat")]


def teach_filter(private: PrivateFolder, layout: Layout) -> None:
    private.write(f"{FOLDER}/filter", FILTER)
    if not (layout.own / KEYS / "keys").is_dir():
        return
    worktree, files = str(layout.worktree), PrivateFolder(layout.worktree)
    for path, entry in unchanged_secrets(worktree, git_fields(worktree, "ls-files", "-z")).items():
        plain = files.text(path, LARGEST_COMPARED)
        if plain and not private.has(smudged := f"{FOLDER}/smudge/{entry.blob}"):
            content = os.fsencode(plain)
            kind = "sha1" if len(entry.blob) == 40 else "sha256"
            name = hashlib.new(kind, b"blob %d\0%b" % (len(content), content)).hexdigest()
            private.write(
                f"{FOLDER}/clean/{name}", run_git(worktree, "cat-file", "blob", entry.blob)
            )
            private.write(smudged, plain)


def refuse_plaintext(worktree: Path, commit: str) -> None:
    """In any of the commits that no real branch has yet."""
    listing = ("log", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--root")
    fields = git_fields(worktree, *listing, commit, "--not", "--branches", "--tags", "--remotes")
    entries = (each.new for each in read_raw(fields)[0])
    written = {(each.path, each.blob) for each in entries if each.mode.startswith("100")}
    filters = filters_of(str(worktree), {path for path, _blob in written})
    secrets = [(path, blob) for path, blob in written if filters.get(path, "").startswith(KEYS)]
    if exposed := {path for path, blob in secrets if _is_plain(worktree, blob)}:
        raise GitError(
            "unencrypted", _("%(names)s was committed unencrypted.") % {"names": some_of(exposed)}
        )


def _is_plain(worktree: Path, blob: str) -> bool:
    enough = len(CIPHERTEXT_BEGINS)
    beginning = run_git(worktree, "cat-file", "blob", blob, enough_bytes=enough)
    return os.fsencode(beginning)[:enough] not in (b"", CIPHERTEXT_BEGINS)
