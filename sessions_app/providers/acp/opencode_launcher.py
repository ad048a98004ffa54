"""Starts OpenCode so that it asks wherever its settings allow, and refuses what they deny.

OpenCode asks for nothing by default, and the last rule that matches wins, so a plain "ask" of ours
would undo the user's denials. Its rules come from many files, which only it can merge. So this
asks it for them, restates them with "ask" in place of "allow", and then becomes OpenCode.

It runs as a script in the provider's place, so Stop and the sweep cover both steps. It has the
user's environment, and may import only the standard library.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

SETTINGS = "OPENCODE_CONFIG_CONTENT"
PLUGIN = Path(__file__).with_name("opencode_plugin.mjs")
# Set only in a sandbox.
USERS_CACHE, LOGINS = "ORCA_OPENCODE_CACHE", "ORCA_OPENCODE_LOGINS"
DOWNLOADS = ("bin", "packages")  # in its cache: ripgrep, language servers and plugins
# Before it loads a plugin it waits for npm, which with no network would try for over a minute.
IMPATIENT = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "20000"}
# These change nothing and reach no network, so the user's word on them stands.
HARMLESS = (
    *("read", "glob", "grep", "list", "lsp", "skill", "todowrite", "invalid"),
    *("external_directory", "doom_loop"),
)
# What a subagent (a task) or one of these tools asks never reaches us, so the turn would hang.
UNHEARD = ("task", "question", "plan_enter", "plan_exit")
TOOLLESS_AGENTS = ("compaction", "summary", "title")
LISTED_AGENT = re.compile(r"^(\S.*) \((primary|subagent|all)\)\n  (\[\n(?s:.*?)\n\])$", re.M)
STRING = r'("(?:\\.|[^"\\])*")'


class Rule(NamedTuple):
    tool: str  # with the wildcards * and ?, as in the pattern
    pattern: str
    action: str

    def is_exception_to(self, other: "Rule") -> bool:
        covered = _matches(self.tool, other.tool) and _matches(self.pattern, other.pattern)
        return covered and other.action == "deny" and self.action != "deny"


def asking(rules: Sequence[Rule]) -> list[Rule]:
    """The same rules, with "ask" in place of "allow" for all but the harmless tools."""
    softened = [r._replace(action="ask") if r.action == "allow" else r for r in rules]
    kept = [r._replace(tool=tool) for tool in HARMLESS for r in rules if _matches(tool, r.tool)]
    return [*softened, *kept, *(Rule(tool, "*", "deny") for tool in UNHEARD)]


def with_denials_of(others: Sequence[Rule], rules: Sequence[Rule]) -> list[Rule]:
    """The exceptions to those denials come too, but lift no outright denial among `rules`."""
    borrowed = [
        rule
        for place, rule in enumerate(others)
        if rule.action == "deny" or any(map(rule.is_exception_to, others[:place]))
    ]
    outright = [
        rule
        for place, rule in enumerate(rules)
        if rule.action == "deny" and not any(r.is_exception_to(rule) for r in rules[place:])
    ]
    return [*rules, *borrowed, *outright]


def as_settings(rules: Sequence[Rule], taken: set[str]) -> dict[str, dict[str, str]]:
    """A merged key keeps the place of its first use. Ours must come last, so each is spelt anew."""
    wild = [rule for rule in rules if "*" in rule.tool or "?" in rule.tool]
    groups = [(tool, list(run)) for tool, run in itertools.groupby(wild, lambda rule: rule.tool)]
    for tool in dict.fromkeys(rule.tool for rule in rules if rule not in wild):
        groups.append((tool, [rule for rule in rules if _matches(tool, rule.tool)]))
    settings = {}
    for tool, group in groups:
        key = next(spelling for spelling in _spellings(tool) if spelling not in taken)
        taken.add(key)
        actions: dict[str, str] = {}
        for rule in group:
            actions.pop(rule.pattern, None)
            actions[rule.pattern] = rule.action
        settings[key] = actions
    return settings


def _spellings(tool: str) -> Iterator[str]:
    if "*" not in tool:
        yield f"{tool} *"  # OpenCode takes this ending as optional, and no tool's name has a space
        yield from (tool[:place] + "?" + tool[place + 1 :] for place in range(len(tool)))
        tool += "*"
    yield from (tool.replace("*", "*" * count, 1) for count in itertools.count(2))


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def _ask_opencode(command: list[str], *words: str) -> str:
    asking = [*command[: command.index("acp")], *words, *({"--pure"} & set(command))]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:  # it cuts a pipe short
        if status := subprocess.call(asking, stdin=subprocess.DEVNULL, stdout=printed):
            sys.exit(f"`opencode {' '.join(words)}` failed (exit code {status}).")
        printed.seek(0)
        return printed.read()


def without_comments(given: str) -> str:
    """OpenCode takes comments and trailing commas."""
    for extra in (r"//[^\n]*|/\*(?s:.*?)\*/", r",(?=\s*[]}])"):
        given = re.sub(f"{STRING}|{extra}", r"\1", given)
    return given


def _borrow_downloads(users: Path, own: Path) -> None:
    """Links are made here, in the sandbox, since its cache cannot be trusted outside."""
    with suppress(OSError):  # it downloads what it lacks
        own.mkdir(parents=True, exist_ok=True)
        for link in own.iterdir():
            if link.is_symlink() and not link.exists():
                link.unlink()
        for each in users.iterdir():
            if each.name.startswith("@"):
                _borrow_downloads(each, own / each.name)
            elif not (own / each.name).exists():
                (own / each.name).symlink_to(each)


def _given_settings() -> Any:
    try:
        return json.loads(without_comments(os.environ.get(SETTINGS) or "{}"))
    except ValueError as problem:
        sys.exit(f"Orca cannot add its rules to {SETTINGS}, which is not JSON: {problem}.")


def _working_agent(command: list[str], roles: dict[str, str]) -> str:
    chosen = {name for name, role in roles.items() if role != "subagent"} - {"build", "plan"}
    if not chosen:
        return "build"
    return str(json.loads(_ask_opencode(command, "debug", "config")).get("default_agent", "build"))


def main(last_rules: list[Rule], command: list[str]) -> None:
    settings = _given_settings()
    if users_cache := os.environ.pop(USERS_CACHE, ""):
        own = Path(os.environ["XDG_CACHE_HOME"], "opencode")
        for name in DOWNLOADS:
            _borrow_downloads(Path(users_cache, name), own / name)
    # Before the question too, or it would exit in mid-install and leave a lock for a minute.
    if "--pure" not in command:
        passing = {name: value for name, value in IMPATIENT.items() if name not in os.environ}
        os.environ.update(passing)
        plugin = [PLUGIN.as_uri(), {"passing": list(passing), "logins": os.environ.get(LOGINS)}]
        settings["plugin"] = [*settings.get("plugin", ()), plugin]
        os.environ[SETTINGS] = json.dumps(settings, ensure_ascii=False)
    roles, rules = {}, {}
    for name, role, listed in LISTED_AGENT.findall(_ask_opencode(command, "agent", "list")):
        if name not in TOOLLESS_AGENTS:
            roles[name] = role
            rules[name] = [
                Rule(r["permission"], r["pattern"], r["action"]) for r in json.loads(listed)
            ]
    if not rules:
        sys.exit("Orca cannot read the permissions that `opencode agent list` prints. Upgrade it.")
    taken = {name: {rule.tool for rule in listed} for name, listed in rules.items()}
    if "plan" in rules:
        working = rules.get(_working_agent(command, roles), [])
        rules["plan"] = with_denials_of(working, rules["plan"])
    for name, role in roles.items():
        # `mode` is the older name for a primary agent, and is merged after `agent`.
        for section in ("agent",) if role == "subagent" else ("agent", "mode"):
            ours = as_settings([*asking(rules[name]), *last_rules], taken[name])
            agent = settings.setdefault(section, {}).setdefault(name, {})
            theirs = agent.get("permission", {})
            agent["permission"] = ({"*": theirs} if isinstance(theirs, str) else theirs) | ours
    os.environ[SETTINGS] = json.dumps(settings, ensure_ascii=False, separators=(",", ":"))
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and exec would pass that on
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main([Rule(*rule) for rule in json.loads(sys.argv[1])], sys.argv[2:])
    except OSError as error:
        sys.exit(f"Cannot run {sys.argv[2]}: {error.strerror}.")
