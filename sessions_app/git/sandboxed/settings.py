"""The settings, hooks and ignore rules of the sandbox's git folder. They only ever go in."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from orca_web.platform.english import _
from sessions_app.git.command import git_fields
from sessions_app.git.encryption import KEYS
from sessions_app.git.placeholders import NAMES, stand_ins
from sessions_app.git.sandboxed import secrets, submodules
from sessions_app.git.sandboxed.layout import LENT, Layout
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.sandboxed.record import Stamp
from sessions_app.git.sandboxed.refs import stamps_of

Settings = list[tuple[str, str]]

# Any other may hold a secret, or name a program or a file that the sandbox does not have.
HARMLESS = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|i18n\.\w+|pull\.(rebase|ff)"
    r"|core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|quotepath"
    r"|whitespace|abbrev|commentchar|hookspath|sparsecheckout|sparsecheckoutcone)|index\.sparse"
    r"|merge\.(conflictstyle|ff|renames|renormalize)|rebase\.(autosquash|autostash)"
    r"|diff\.(algorithm|renames)|commit\.cleanup|submodule\.(.+\.)?(active|ignore)"
    r"|branch\..+\.merge|remote\..+\.(fetch|promisor|partialclonefilter)"
)
ADDRESS = re.compile(r"(remote|submodule)\..+\.url|branch\..+\.remote")
FILTER = re.compile(rf"filter\.(?!lfs\.|{KEYS}).+\.(clean|smudge|process|required)")
MAY_HOLD_A_SECRET = re.compile(r"pass|key|token|secret|auth|://|\s-k", re.IGNORECASE)
INCLUDE = re.compile(r"(include|includeif\..+)\.path")
FIXED = [
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("core.logallrefupdates", "true"),
    ("diff.ignoresubmodules", "dirty"),
]
LFS = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
]
GENERATED = "orca.config"  # included, so that what the agent sets for itself lasts
USERS_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
SHARED_FILES = ("info/exclude", "info/attributes", "shallow")


class Unprotected(OSError):
    """The sandbox could change the real settings, so it must not start."""


def read_settings(layout: Layout) -> tuple[Settings, set[Path]]:
    """Also the files that they are from, or would be if those existed."""
    fields = git_fields(layout.worktree, "config", "--list", "-z", "--show-origin")
    settings, files = [], set()
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        key, given, value = entry.partition("\n")
        if origin.startswith("file:"):  # and not from our own command line
            settings.append((key, value if given else "true"))
            files.add(file := layout.worktree / origin.removeprefix("file:"))
            if INCLUDE.fullmatch(key):
                files.add(file.parent / Path(value).expanduser())
    for file in files:
        if layout.is_writable(Path(os.path.normpath(file)), file.resolve()):
            raise Unprotected(
                _(
                    "Git reads settings from %(file)s, which the agent could change. Use the "
                    "sandbox in another worktree."
                )
                % {"file": file.resolve()}
            )
    return settings, files


def found(private: PrivateFolder, layout: Layout) -> None:
    """The least that git takes for a repository, but for HEAD."""
    for folder in ("refs/heads", "refs/tags", "objects/pack", "info"):
        private.make_folder(folder)
    private.write("objects/info/alternates", f"{LENT / 'objects'}\n")
    if not private.stamp("packed-refs"):
        private.write("packed-refs", "")
    private.link(layout.own_name("modules"), submodules.PLACE)
    if layout.is_linked:
        private.write(layout.own_name("commondir"), "../..\n")
        private.write(layout.own_name("gitdir"), f"{layout.worktree / '.git'}\n")


def copy_settings(
    private: PrivateFolder, layout: Layout, modules: Path, *, anew: bool
) -> dict[str, Stamp]:
    """Returns the stamps of all that it went by."""
    common, hooks = layout.common, layout.common / "hooks"
    users = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    copies = {name: common / name for name in SHARED_FILES}
    copies[layout.own_name("info/sparse-checkout")] = layout.own / "info/sparse-checkout"
    configs = [common / "config", layout.own / "config.worktree", Path.home() / ".gitconfig"]
    stamps = stamps_of([*configs, users / "config", hooks, *copies.values()])
    settings, files = read_settings(layout)
    last, shown = dict(settings), harmless(settings)
    for key, name in USERS_FILES.items():
        file = layout.worktree / Path(last.get(key, users / name)).expanduser()
        if layout.is_writable(file, file.resolve()):
            shown.append((key, str(file)))
        else:
            copies[f"info/users-{name}"] = file
            shown.append((key, str(common / f"info/users-{name}")))
    stamps = stamps_of([*files, *copies.values()]) | stamps
    for name, source in copies.items():
        if source.is_file():
            private.copy(name, source)
        else:
            private.remove(name)
    stamps |= _ignore_stand_ins(private, layout) | _copy_hooks(private, hooks)
    shown += LFS if "filter.lfs.clean" in last or "filter.lfs.process" in last else []
    private.write(GENERATED, config_text([*shown, *secrets.filter_settings(layout, last)]))
    secrets.teach_filter(private, layout)
    of_modules = config_text([*format_of(last), *_by_owner()])
    stamps |= submodules.copy_submodules(layout, modules, of_modules)
    if anew:
        bare = layout.is_linked and last.get("core.bare") == "true"
        own = [("core.bare", str(bare).lower()), ("include.path", GENERATED)]
        private.write("config", config_text([*format_of(last), *own]))
    return stamps


def format_of(settings: dict[str, str]) -> Settings:
    if (kind := settings.get("extensions.objectformat", "sha1")) == "sha1":
        return [("core.repositoryformatversion", "0")]
    return [("core.repositoryformatversion", "1"), ("extensions.objectformat", kind)]


def harmless(settings: Settings) -> Settings:
    shown = []
    for key, value in settings:
        if HARMLESS.fullmatch(key) or (re.fullmatch(r"merge\..+\.driver", key) and value == "true"):
            shown.append((key, value))
        elif ADDRESS.fullmatch(key):
            shown.append((key, without_credentials(value)))
        elif FILTER.fullmatch(key):
            shown.append((key, "false" if MAY_HOLD_A_SECRET.search(value) else value))
    return [*shown, *FIXED, *_by_owner()]


def _by_owner() -> Settings:
    """Root's files have another owner inside, so git would read each of them again."""
    return [] if os.geteuid() else [("core.checkstat", "minimal")]


def without_credentials(address: str) -> str:
    if re.fullmatch(r"(git@[\w.-]+:)?[\w./~ -]+", address):
        return address
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.netloc and "@" not in parts.path + parts.query + parts.fragment:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return "hidden"


def config_text(settings: Settings) -> str:
    lines = []
    for key, value in settings:
        section, _separator, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if dot else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _ignore_stand_ins(private: PrivateFolder, layout: Layout) -> dict[str, Stamp]:
    """Or `git clean -d` and `git stash -u` would try to remove them, and fail."""
    present = {name for name in NAMES if os.path.lexists(layout.worktree / name)}
    real, users = present - stand_ins(layout.worktree), layout.common / "info/exclude"
    rules = os.fsdecode(users.read_bytes()) if users.is_file() else ""
    private.write("info/exclude", rules + "".join(f"\n/{n}/\n" for n in NAMES if n not in real))
    return stamps_of(layout.worktree / name for name in real)


def _copy_hooks(private: PrivateFolder, hooks: Path) -> dict[str, Stamp]:
    """Not mounted, since a hook finds the project's files by its own path."""
    wanted, stamps = set[str](), dict[str, Stamp]()
    if hooks.is_symlink():
        private.link("hooks", hooks.readlink())
        return {}
    private.make_folder("hooks")
    for parent, folders, files in os.walk(hooks):
        for path in (Path(parent, each) for each in [*folders, *files]):
            if path.suffix != ".sample":
                stamps |= stamps_of([path])
                wanted.add(name := str(path.relative_to(hooks.parent)))
                if path.is_symlink():
                    private.link(name, path.readlink())
                elif path.is_file():
                    private.copy(name, path)
    for name in set(private.files_under("hooks")) - wanted:
        private.remove(name)
    return stamps
