"""An agent: a protocol, and the program and environment that speak it."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from orca_web.platform.english import _
from orca_web.platform.text import secret_names, secrets_in, secrets_within
from sessions_app.providers.contract import AgentProtocol, Environment, Launch
from sessions_app.providers.events import PermissionMode
from sessions_app.providers.versions import dotted, version_of


class AgentMissing(Exception):
    """The agent's program was not found, or is too old. The text says which, and what to do."""


@dataclass(frozen=True)
class Program:
    path: Path
    remark: str = ""  # why it is not the one that the user would expect


@dataclass(frozen=True)
class Agent:
    name: str
    label: str
    protocol: AgentProtocol
    command: str = ""
    arguments: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    how_to_install: str = ""

    @property
    def secrets(self) -> list[str]:
        variables = dict(self.variables)
        shaped = (secret for value in variables.values() for secret in secrets_within(value))
        return [*secrets_in(variables), *shaped]

    def environment(self, inherited: Environment) -> dict[str, str]:
        return dict(inherited) | {
            name: _at_home(value, inherited) for name, value in self.variables
        }

    def launch(
        self,
        paths: Environment,
        inherited: Environment,
        folder: Path,
        permission_mode: PermissionMode = "ask",
    ) -> Launch:
        """`paths` has the configured program of each protocol. Raises AgentMissing."""
        return Launch(
            self.program(paths, inherited).path,
            folder,
            self.environment(inherited),
            permission_mode,
            arguments=self._arguments(inherited),
            profile_names=tuple(dict(self.variables)),
            secret_names=tuple(secret_names(dict(self.variables))),
        )

    def locate(self, paths: Environment, inherited: Environment) -> Path:
        """It runs nothing, and so knows no version. Raises AgentMissing."""
        search_path = self.environment(inherited).get("PATH", "")
        found = self._locate(paths.get(self.protocol.name, ""), search_path)
        return Path(found).absolute()  # it will be started from another folder

    def program(
        self, paths: Environment, inherited: Environment, doubting: bool = False
    ) -> Program:
        """One that the user named is asked for its version only if `doubting`."""
        found, protocol = self.locate(paths, inherited), self.protocol
        packaged = protocol.packaged_program()
        named = (self.command or paths.get(protocol.name)) not in (None, "", protocol.usual_program)
        if not protocol.oldest_version or str(found) == packaged or (named and not doubting):
            return Program(found)
        command = [str(found), *(self._arguments(inherited) if named else ())]
        version = version_of(command, self.environment(inherited))
        if version is None or version >= protocol.oldest_version:
            return Program(found)
        too_old = _(
            "%(found)s is %(label)s %(version)s, and Orca needs %(oldest_version)s or later."
        ) % {
            "found": found,
            "label": protocol.label,
            "version": dotted(version),
            "oldest_version": dotted(protocol.oldest_version),
        }
        if packaged and not named:
            return Program(Path(packaged), f"{too_old} " + _("It uses its own copy."))
        raise AgentMissing(f"{too_old} {protocol.how_to_upgrade}")

    def _arguments(self, inherited: Environment) -> tuple[str, ...]:
        return tuple(_at_home(word, inherited) for word in self.arguments)

    def _locate(self, configured: str, search_path: str) -> str:
        def find(program: str) -> str | None:
            # Path would drop a leading "./", and so turn a relative path into a name to search for.
            return shutil.which(os.path.expanduser(program), path=search_path)  # noqa: PTH111

        protocol = self.protocol
        setting = f"ORCA_{protocol.name.upper()}_PATH"
        if self.command:
            found = find(self.command)
            where = _("`%(command)s` is not on PATH.")
            if os.sep in self.command:
                where = _("`%(command)s` is not an executable file.")
            mend = self.how_to_install or _("Install it, or correct the command in Settings.")
            complaint = where % {"command": self.command} + f" {mend}"
        elif configured:
            found = find(configured)
            complaint = _(
                "%(setting)s is set to %(configured)s, but no executable was found there. "
                "Correct the setting, or remove it to let Orca find %(label)s."
            ) % {"setting": setting, "configured": configured, "label": protocol.label}
        elif protocol.usual_program:
            found = find(protocol.usual_program) or protocol.packaged_program()
            complaint = _(
                "%(label)s was found neither on PATH nor among Orca's packages. "
                "%(remedy)s, or set %(setting)s to the program."
            ) % {
                "label": protocol.label,
                "remedy": protocol.how_to_install,
                "setting": setting,
            }
        else:
            found = None
            complaint = _(
                "There is no agent named “%(name)s” any more. Add it again in Settings."
            ) % {"name": self.name}
        if found is None:
            raise AgentMissing(complaint)
        return found


def _at_home(value: str, inherited: Environment) -> str:
    """No shell stands between the profile and the program to expand a home folder."""
    if not value.startswith("~/"):
        return value
    return (inherited.get("HOME") or str(Path.home())) + value[1:]
