"""Our permission modes as Codex's sandbox profiles and approval policies.

Choosing a profile replaces the user's, so each of ours carries the user's limits.

Short of Full access, commands run in a read-only sandbox and ask to leave it. While any path is
denied, Codex leaves it only in part: denied paths and the network stay as they are, but everything
else can be written. So where the user also keeps paths read-only, the sandbox is *guarded*: it
permits all that the user does, every command asks first, and none may leave.
"""

import os
from dataclasses import replace
from pathlib import Path

from sessions_app.providers.codex.home import codex_home
from sessions_app.providers.codex.limits import ROOT, WORKSPACE, Limits, Place, path_of, read_limits
from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.events import PermissionMode

MODES: tuple[PermissionMode, ...] = ("plan", "ask", "edits", "full")  # from the narrowest
PROMPTS = ("rules", "skill_approval", "request_permissions", "mcp_elicitations")
# Codex would make these in the root in order to protect them, and fail for any user but root.
PROTECTED = ("/.git", "/.codex", "/.agents", "/.aws")
EVERYWHERE = {ROOT: "write"} | {(path, "."): "write" for path in PROTECTED}


class Sandbox:
    def __init__(self, launch: Launch, configured: Json) -> None:
        self._launch = launch
        self.limits = limits = read_limits(configured)
        self.guarded = bool(limits.read_only) or limits.listed_only
        policy = configured["config"].get("approval_policy")
        chosen = policy.get("granular", {}) if isinstance(policy, dict) else {}
        self._prompts = {name: chosen.get(name, True) for name in PROMPTS}
        self._fenced = self.guarded or limits.offline or bool(limits.network.get("domains"))
        self._profiles = {f"orca-{mode}": self._profile(mode) for mode in MODES}

    @property
    def needed_for_full_access(self) -> bool:
        return self._profiles["orca-full"] is not None

    def thread_config(self) -> Json:
        """Codex forgets this with the process, so a resume needs it again."""
        profiles = {f"permissions.{name}": each for name, each in self._profiles.items() if each}
        return profiles | {"default_permissions": self._profile_name("plan")}

    def permissions(self, mode: PermissionMode) -> Json:
        if self._launch.confined_with:  # `apply_patch` cannot be taken away, but so it is refused
            mode = "plan"
        return {
            "permissions": self._profile_name(mode),
            "approvalPolicy": self._policy(mode),
            "approvalsReviewer": "user",  # the user's configuration may hand approvals to a model
        }

    def forbids_writing(self, path: str) -> bool:
        return self.limits.forbids_writing(path, self._launch)

    def _policy(self, mode: PermissionMode) -> Json | str:
        if mode == "plan":
            return "never"
        if self.guarded and mode != "full":
            return "untrusted"
        # Unlike "on-request", this also asks when the sandbox has refused a command. Full access
        # asks too, and we say yes: under "never", Codex refuses whatever it would have asked.
        prompts = self._prompts | {"sandbox_approval": not (mode == "full" and self._fenced)}
        prompts["request_permissions"] &= not self._fenced
        return {"granular": prompts}

    def _profile_name(self, mode: PermissionMode) -> str:
        if self._profiles[name := f"orca-{mode}"]:
            return name
        return ":danger-full-access" if mode == "full" else ":read-only"

    def _profile(self, mode: PermissionMode) -> Json | None:
        """None where one of Codex's own will do."""
        limits = self.limits
        if not (limits.denied or self._fenced or (mode == "edits" and limits != Limits())):
            return None
        if mode == "full" or (self.guarded and mode != "plan"):
            access, online = self._writable(), not limits.offline
        else:
            # An approved command that stays in the sandbox has no network but the sandbox's.
            granted = mode == "edits" or (mode == "ask" and bool(limits.denied or self._fenced))
            access = self._readable(with_grants=mode == "edits")
            online = granted and limits.network.get("enabled", False)
        access = {
            p: given
            for p, given in access.items()
            if given == "write" or _can_be_masked(p, self._launch)
        }
        network = limits.network | {"enabled": online}
        return _as_profile(replace(limits, access=access | self._also_denied(), network=network))

    def _writable(self) -> dict[Place, str]:
        limits = self.limits
        access = dict(limits.access)
        if access.get(WORKSPACE) != "deny":
            access[WORKSPACE] = "write"
        if limits.listed_only:
            return access
        # Codex protects `.git` in each folder that is named, so name only those that need it.
        closed = {path_of(place, self._launch) for place in limits.denied + limits.read_only}
        return EVERYWHERE | {
            place: given
            for place, given in access.items()
            if (path := path_of(place, self._launch))
            and (given != "write" or not closed.isdisjoint(path.parents))
        }

    def _readable(self, *, with_grants: bool) -> dict[Place, str]:
        """The grants are folders that the user lets commands write, besides the worktree."""
        access = {ROOT: "read", WORKSPACE: "read"} | self.limits.access
        return {
            place: "read" if given == "write" and (place[0][0] == ":" or not with_grants) else given
            for place, given in access.items()
        }

    def _also_denied(self) -> dict[Place, str]:
        launch, denied = self._launch, self.limits.denied
        if self._fenced and not denied:
            home = codex_home(launch.environment)
            return {(str(home / "denied-to-keep-the-sandbox"), "."): "deny"}
        if not launch.git_folder or launch.git_folder.parents[1].name != ".git":
            return {}
        # What is denied in a terminal, in the main checkout, has a twin in the worktree.
        main = launch.git_folder.parents[2]
        twins: list[tuple[Path, str]] = []
        for base, below in denied:
            if base == WORKSPACE[0]:
                twins.append((main, below))
            elif (path := path_of((base, below), launch)) and main in path.parents:
                twins.append((launch.folder, str(path.relative_to(main))))
        # Not those that are missing, which Codex would make.
        return {
            (str(folder), below): "deny"
            for folder, below in twins
            if below != "." and (_is_pattern(below) or (folder / below).exists())
        }


def _can_be_masked(place: Place, launch: Launch) -> bool:
    """Codex holds the place of a missing path with a file, and runs nothing if it cannot."""
    path = path_of(place, launch)
    if path is None or os.path.lexists(path) or _is_pattern(str(path)):
        return True
    return os.access(next(filter(os.path.lexists, path.parents)), os.W_OK)


def _is_pattern(path: str) -> bool:
    return not set(path).isdisjoint("*?[")


def _as_profile(limits: Limits) -> Json:
    scoped: dict[str, dict[str, str]] = {}
    for (base, below), access in limits.access.items():
        scoped.setdefault(base, {})[below] = access
    filesystem: Json = {
        base: below["."] if list(below) == ["."] else below for base, below in scoped.items()
    }
    if limits.glob_depth:
        filesystem["glob_scan_max_depth"] = limits.glob_depth
    roots = limits.workspace_roots
    return {"filesystem": filesystem, "network": limits.network, "workspace_roots": roots}
