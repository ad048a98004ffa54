"""What a sandbox shows of the user's own set-up for Claude."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers import sandboxed
from sessions_app.providers.claude.account import read_object, state_file
from sessions_app.providers.claude.keeping import claude_home
from sessions_app.providers.contract import MALFORMED, Environment, Json, Launch
from sessions_app.providers.files import users_home
from sessions_app.providers.settings import expanded, is_program, table, texts
from sessions_app.rules.sandbox import Mount

# In Claude's home. The rest of it holds other projects' conversations, prompts and files.
SHOWN = (
    *("rules", "skills", "commands", "agents", "hooks", "scripts", "output-styles", "workflows"),
    *("remote-settings.json", "policy-limits.json"),
)
OF_PLUGINS = ("installed_plugins.json", "known_marketplaces.json", "cache", "marketplaces")
# In `.claude.json`.
OF_USER = r"mcpServers|oauthAccount|primaryApiKey|userID|cached(GrowthBookFeatures|StatsigGates)"
OF_PROJECT = r"mcpServers|(en|dis)abledMcp(json)?Servers|hasTrustDialogAccepted"
PATH = re.compile(r"""(?:^|(?<=[\s"'=]))(?:~|\$HOME|\$\{HOME\})?/[^\s"';|&()<>]+""")
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class UsersSetup:
    def __init__(self, launch: Launch) -> None:
        self._launch, self.home = launch, claude_home(launch.environment)
        self._main = launch.git_folder.parents[2] if launch.git_folder else launch.folder
        self.settings_file = self.home / "settings.json"
        self.settings, state = (
            self._own(self.settings_file),
            self._own(state_file(launch.environment)),
        )
        projects = table(state, "projects")
        project = table(projects, str(launch.folder)) | table(projects, str(self._main))
        project = sandboxed.variables_like(OF_PROJECT, project)
        self.state: Json = {**sandboxed.variables_like(OF_USER, state)}
        self.state["projects"] = dict.fromkeys(map(str, (self._main, launch.folder)), project)
        self.servers = table(state, "mcpServers") | table(project, "mcpServers")
        self.variables = {name: str(value) for name, value in table(self.settings, "env").items()}

    def mounts(self) -> Iterator[Mount]:
        launch, home = self._launch, self.home
        for name in SHOWN:
            yield from sandboxed.shown(launch, home / name, depth=2)
        plugins = [home / "plugins" / name for name in OF_PLUGINS]
        for path in {*plugins, *self._marketplaces(), *self._instructions(), *self._scripts()}:
            if not any(path.is_relative_to(home / name) for name in SHOWN):
                yield from sandboxed.shown(launch, path)

    def named_variables(self) -> set[str]:
        return {name for name, _default in VARIABLE.findall(json.dumps(self.servers))}

    def server_urls(self, environment: Environment) -> list[str]:
        urls = (table(self.servers, name).get("url") for name in self.servers)
        return [
            VARIABLE.sub(lambda found: environment.get(found[1], found[2] or ""), url)
            for url in urls
            if isinstance(url, str)
        ]

    def denied_in_main_checkout(self) -> list[str]:
        """Outside, its local settings hold for every worktree. Inside, it is out of sight."""
        local = ".claude/settings.local.json"
        with suppress(OSError, RecursionError, *MALFORMED):
            if self._main != self._launch.folder:
                file = (self._main / local).resolve()
                with sandboxed.open_plain(file.parent, file.name) as text:
                    rules = json.loads(text.read(2**20))["permissions"]["deny"]
                # One slash stands for the project of the file that has the rule.
                root = f"(/{self._launch.folder}/"
                return [re.sub(r"(?<=^Read|^Edit)\(/(?!/)", lambda _: root, r) for r in rules]
        return []

    def _own(self, file: Path) -> Json:
        if file.is_file() and not sandboxed.users_own(self._launch, file):
            raise OSError(
                _(
                    "Claude's settings in %(file)s are kept in a worktree, where an agent could "
                    "change them. Use a new worktree of that repository."
                )
                % {"file": file}
            )
        return read_object(file)

    def _instructions(self) -> Iterator[Path]:
        yield from self.home.glob("*.md")
        if file := sandboxed.users_own(self._launch, self.home / "CLAUDE.md"):
            for imported in re.findall(r"(?<!\S)@(\S+\.md)\b", file.read_text(errors="replace")):
                yield self._path(imported)

    def _marketplaces(self) -> Iterator[Path]:
        """One that is a folder of the user's is read where it is."""
        known = read_object(self.home / "plugins" / "known_marketplaces.json")
        for each in (table(known, name) for name in known):
            folder = self._path(str(each.get("installLocation")))
            if table(each, "source").get("source") == "directory":
                yield folder

    def _scripts(self) -> Iterator[Path]:
        """The programs that hooks and MCP servers name, but no other file that they mention."""
        for text in texts([self.settings.get("hooks"), self.servers]):
            for path in map(self._path, PATH.findall(text)):
                if is_program(path) and not path.is_relative_to("/usr"):
                    yield path

    def _path(self, written: str) -> Path:
        path = expanded(written, users_home(self._launch.environment))
        return Path(os.path.normpath(self.home / path))
