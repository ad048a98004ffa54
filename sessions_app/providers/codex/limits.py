"""What the user's own configuration of Codex denies and grants, whichever way it is written."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.contract import Json, Launch

# A base, which is a path or one of Codex's names for one, and a path or a pattern below it.
Place = tuple[str, str]
ROOT: Place = (":root", ".")
WORKSPACE: Place = (":workspace_roots", ".")
# How much of these an agent may change is for the chat's mode to say.
WHOLE = (ROOT, WORKSPACE, (":minimal", "."))
TEMPORARY = {"exclude_slash_tmp": ":slash_tmp", "exclude_tmpdir_env_var": ":tmpdir"}


@dataclass
class Limits:
    access: dict[Place, str] = field(default_factory=dict)  # "read", "write" or "deny"
    network: Json = field(default_factory=dict)
    workspace_roots: Json = field(default_factory=dict)
    glob_depth: int | None = None

    @property
    def denied(self) -> list[Place]:
        return [place for place, access in self.access.items() if access == "deny"]

    @property
    def read_only(self) -> list[Place]:
        return [p for p, access in self.access.items() if access == "read" and p not in WHOLE]

    @property
    def listed_only(self) -> bool:
        """Nothing can be read but the places that are named."""
        return self.access.get(ROOT) == "deny"

    @property
    def offline(self) -> bool:
        return self.network.get("enabled") is False

    def forbids_writing(self, path: str, launch: Launch) -> bool:
        """The deepest place that holds the path decides. Codex itself sees to patterns."""
        real = Path(os.path.realpath(launch.folder / path))
        stated = {p: access for p, access in self.access.items() if p not in WHOLE}
        verdicts = [
            (len(where.parts), access != "write")
            for place, access in ({WORKSPACE: "write"} | stated).items()
            if (where := path_of(place, launch)) and real.is_relative_to(where)
        ]
        return max(verdicts, default=(0, False))[1]

    def in_words(self) -> list[str]:
        words = [_("only the listed paths can be read")] if self.listed_only else []
        words += [
            _("%(path)s is denied") % {"path": _named(place)}
            for place in self.denied
            if place != ROOT
        ]
        if not self.listed_only:
            words += [
                _("%(path)s is read-only") % {"path": _named(place)} for place in self.read_only
            ]
        return words + [_("the network is off")] * self.offline


def read_limits(configured: Json) -> Limits:
    """From the answer to `config/read`, with its layers."""
    config, limits = configured["config"], Limits()
    _add_workspace_settings(limits, config.get("sandbox_workspace_write") or {}, configured)
    name, profiles = config.get("default_permissions"), config.get("permissions") or {}
    lineage: dict[str, Json] = {}
    while name in profiles and name not in lineage:
        lineage[name] = profiles[name]
        name = profiles[name].get("extends")
    if lineage and not name:  # it builds on none of Codex's own
        limits.access[ROOT] = "deny"
    for profile in reversed(lineage.values()):
        _add_profile(limits, profile)
    return limits


def _add_workspace_settings(limits: Limits, settings: Json, configured: Json) -> None:
    limits.access |= {(root, "."): "write" for root in settings.get("writable_roots") or ()}
    limits.access |= {(base, "."): "read" for key, base in TEMPORARY.items() if settings.get(key)}
    # Only the layers tell a `false` that the user wrote from the default.
    layers = [each for each in configured.get("layers") or () if not each.get("disabledReason")]
    if any("network_access" in e["config"].get("sandbox_workspace_write", ()) for e in layers):
        limits.network["enabled"] = settings["network_access"]


def _add_profile(limits: Limits, profile: Json) -> None:
    filesystem = dict(profile.get("filesystem") or {})
    limits.glob_depth = filesystem.pop("glob_scan_max_depth", None) or limits.glob_depth
    for base, given in filesystem.items():
        below = given if isinstance(given, dict) else {".": given}
        limits.access |= {(base, path): access for path, access in below.items()}
    limits.network = merged(limits.network, profile.get("network") or {})
    limits.workspace_roots |= profile.get("workspace_roots") or {}


def merged(parent: Json, child: Json) -> Json:
    """Without the nulls that Codex reports and would not take back."""
    return parent | {
        key: merged(parent.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in child.items()
        if value is not None
    }


def path_of(place: Place, launch: Launch) -> Path | None:
    (base, below), folder, environment = place, launch.folder, launch.environment
    names = {WORKSPACE[0]: str(folder), ":slash_tmp": "/tmp", ":tmpdir": environment.get("TMPDIR")}
    if base == "~" or base.startswith("~/"):
        base = (environment.get("HOME") or str(Path.home())) + base[1:]
    found = names.get(base) if base.startswith(":") else base
    return Path(os.path.realpath(Path(found, below))) if found else None


def _named(place: Place) -> str:
    base, below = place
    names = {WORKSPACE[0]: "", ":slash_tmp": "/tmp", ":tmpdir": "$TMPDIR"}
    return str(Path(names.get(base, base), below))
