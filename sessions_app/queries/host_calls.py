"""Everything that the web process may ask of a host. Each of these runs in that host's worker."""

import base64
import shutil
from contextlib import suppress
from typing import Any
from uuid import UUID

from celery import current_app
from django.conf import settings

from orca_web.platform.environment import without_ours
from sessions_app.git import (
    blobs,
    changes,
    cloning,
    diffs,
    files,
    refs,
    repositories,
    suggesting,
    typed_paths,
)
from sessions_app.git.browsing import grep, listing, reading
from sessions_app.git.browsing.paths import stamp_of
from sessions_app.git.errors import GitError
from sessions_app.git.shipping import fetching, merging, publishing, resolving
from sessions_app.git.snapshots import taking_back
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.typed_paths import printable
from sessions_app.git.worktrees import creating
from sessions_app.models import Worktree, agent_named
from sessions_app.processes.agent_checks import standing_soon
from sessions_app.providers.terminal import TerminalStart, terminal_start
from sessions_app.queries import conversations, servers
from sessions_app.queries.conversations import FoundConversation
from sessions_app.queries.hosts import HostCall
from sessions_app.queries.terminals import sign_in_of
from sessions_app.rules.agents import AgentStatus
from sessions_app.rules.terminals import TerminalState

inspect_repository = HostCall(repositories.inspect)
suggest_commands = HostCall(suggesting.suggest)
complete_path = HostCall(typed_paths.complete_path)
find_files = HostCall(files.find_files)
list_folder = HostCall(listing.list_folder)
read_text = HostCall(reading.read_text)
list_conflicts = HostCall(resolving.list_conflicts)
branches_holding = HostCall(refs.branches_holding)
read_position = HostCall(changes.position)


@HostCall
def plan_clone(url: str, typed_folder: str) -> str:
    return cloning.plan_clone(url, typed_folder, settings.ORCA.worktrees_dir)


@HostCall
def plan_worktree(
    repository: str, name: str, base: str, paths: list[str], branches: list[str], made_up: bool
) -> creating.WorktreePlan:
    """The checkout fetches, and then plans afresh. Only a base that is unknown cannot wait."""
    wish = (repository, name, base, settings.ORCA.worktrees_dir, paths, branches, made_up)
    try:
        return creating.plan_worktree(*wish)
    except GitError as error:
        if error.code != "unknown_base":
            raise
    with suppress(GitError):
        fetching.fetch(repository, fetching.BRIEFLY, mark=current_app.conf["worker_mark"])
    return creating.plan_worktree(*wish)


@HostCall
def read_changes(
    worktree_id: UUID, folder: str, repository: str, base: str, since_base: bool, *trees: str
) -> tuple[changes.Position, changes.Changes]:
    position = changes.position(folder, repository, base)
    snapshots = Snapshots(folder, settings.ORCA.data.snapshots(worktree_id))
    if trees:
        snapshots.require(trees[0])
        snapshots.require(after := trees[1] or snapshots.take().tree)
        return position, changes.changes_between(snapshots.store, trees[0], after)
    since = position.fork_point if since_base else position.head or position.fork_point
    return position, changes.changes_since(folder, since, snapshots.store)


@HostCall
def read_diff(folder: str, old_blob: str, new_blob: str) -> tuple[str, bool]:
    return diffs.hunks_between(Store(folder, settings.ORCA.data.stores), old_blob, new_blob)


@HostCall
def find_text(folder: str, typed: str, is_git: bool) -> list[grep.Hit]:
    return grep.find_text(folder, typed, is_git, str(settings.ORCA.data.path))


@HostCall
def read_picture(folder: str, path: str) -> str:
    return base64.b64encode(reading.read_bytes(folder, path, reading.LARGEST_IMAGE)).decode()


@HostCall
def read_stamps(folder: str, paths: list[str]) -> list[str]:
    return [stamp_of(folder, path) for path in paths]


@HostCall
def read_diff_to_show(folder: str, old_blob: str, new_blob: str) -> tuple[str, bool, int]:
    """With the new version's length in lines, where some may lie below the last hunk."""
    store = Store(folder, settings.ORCA.data.stores)
    hunks, cut = diffs.hunks_between(store, old_blob, new_blob)
    has_gaps = old_blob and new_blob and not cut
    return hunks, cut, blobs.count_lines(store, new_blob) if has_gaps else 0


@HostCall
def read_blob_lines(folder: str, blob: str, first: int, last: int) -> list[str]:
    return blobs.lines_of(Store(folder, settings.ORCA.data.stores), blob, first, last)


@HostCall
def read_blob_image(folder: str, blob: str) -> str:
    store = Store(folder, settings.ORCA.data.stores)
    return base64.b64encode(blobs.image_of(store, blob)).decode()


@HostCall
def preview_rewind(worktree_id: UUID, folder: str, wish: dict[str, Any]) -> dict[str, Any]:
    snapshots = Snapshots(folder, settings.ORCA.data.snapshots(worktree_id))
    return taking_back.plan(snapshots, taking_back.Wish.from_json(wish)).summary()


@HostCall
def describe_branch(folder: str, repository: str, base: str) -> dict[str, Any]:
    """What the dialogs that merge and publish it show."""
    position = changes.position(folder, repository, base)
    subjects = merging.subjects_since(folder, position.fork_point) if position.ahead else []
    return {
        "position": position,
        "subjects": list(map(printable, subjects)),
        "uncommitted": len(changes.uncommitted(folder)),
        "remote": printable(publishing.push_remote(folder, position.branch)),
        "has_gh": shutil.which("gh") is not None,
    }


@HostCall
def find_conversations(repository_id: UUID, only: str = "") -> list[FoundConversation]:
    inherited = without_ours(settings.ORCA.user_environment)
    return conversations.find_conversations(repository_id, inherited, only)


@HostCall
def look_for_servers(worktree_id: UUID, with_logs: bool) -> servers.Sighting:
    worktree = Worktree.objects.filter(id=worktree_id).first()
    return servers.look(worktree, settings.ORCA, with_logs) if worktree else servers.Sighting()


@HostCall
def check_agent(name: str) -> AgentStatus:
    """Takes only the name, so that no secret passes through Redis."""
    config, mark = settings.ORCA, current_app.conf["worker_mark"]
    sign_in = sign_in_of(name, config.data.host_id())
    ended = sign_in.id if sign_in and sign_in.state == TerminalState.ENDED else None
    return standing_soon(agent_named(name), config, mark, after=ended)


@HostCall
def start_in_terminal(name: str) -> TerminalStart | str:
    inherited = without_ours(settings.ORCA.user_environment)
    return terminal_start(agent_named(name), settings.ORCA.agent_paths, inherited)
