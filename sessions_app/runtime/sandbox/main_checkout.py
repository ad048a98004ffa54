"""Whether a confined setup command may read the main checkout, to copy `.env` and such."""

from pathlib import Path

from orca_web.platform.config import Config
from orca_web.platform.english import _
from sessions_app.git.worktree_list import list_worktrees
from sessions_app.models import HostJob, Worktree
from sessions_app.rules.sandbox import Mount

PLACE = Path("/run/main-checkout")  # at its own path, it could cover the worktree


def why_hidden(job: HostJob) -> str:
    """Empty if it may be shown to that setup."""
    repository = job.target.repository
    if not job.arguments.get("fresh"):
        return _("only the first setup of a new worktree with no sandboxed code in it sees that")
    if repository.worktrees.filter(path=repository.path, sandboxed=True).exists():
        return _("a sandboxed agent has worked in that folder")
    by_staff = repository.setup_by_staff and repository.setup_command == job.arguments["command"]
    if repository.sandbox_required and not by_staff:
        return _("the sandbox is required here, and this command was not last changed by staff")
    if repository.kind != "git":
        return _("a bare repository has no files")
    return ""


def explanation(why: str) -> str:
    words = _(
        "It ran in the sandbox, where $ORCA_MAIN_CHECKOUT was hidden, since %(why)s. "
        "Copy what it needs in a terminal, or name those files in .worktreeinclude."
    )
    return words % {"why": why}


def mounts_showing(worktree: Worktree, config: Config, blanks: Path) -> list[Mount]:
    """`blanks` is a folder that no sandbox sees, for the empty things that cover the rest."""
    repository = worktree.repository
    main, empty_folder, empty_file = Path(repository.path).resolve(), blanks / "d", blanks / "f"
    empty_folder.mkdir(parents=True, exist_ok=True)
    empty_file.touch()
    known = Worktree.objects.filter(repository__host=repository.host_id)
    private = {main / ".git", config.data.path.resolve(), config.worktrees_dir.resolve()}
    private |= {each.path.resolve() for each in list_worktrees(repository.path)}
    private |= {Path(path).resolve() for path in known.values_list("path", flat=True)}
    nested = {each for each in private if main in each.parents and each.exists()}
    covers = [
        Mount(empty_folder if each.is_dir() else empty_file, PLACE / each.relative_to(main))
        for each in sorted(nested)
        if nested.isdisjoint(each.parents)
    ]
    return [Mount(main, PLACE), *covers]
