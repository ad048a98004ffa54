"""Guessing a project's commands from its files. Nothing is run to find out."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from sessions_app.rules.project_files import json_of, table_in, toml_of

PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$")
REQUIREMENTS = re.compile(r"(?:(?:dev|tests?)[-_])?requirements(?:[-_/](?:dev|tests?))?\.txt")
TEST_EXTRAS = ("test", "tests", "testing", "dev")
# By lock file. Without one, npm must not write one into the worktree.
NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# For the servers that ignore PORT, by the last command of their script. An agent has no PORT.
PORT_OPTIONS = {
    r"vite(press)?|react-router dev|remix vite:dev": '--port "${PORT:-5173}" --strictPort',
    r"next .*(-p|--port)": '--port "${PORT:-3000}"',  # it reads PORT unless it is given one
    r"astro (dev|preview)": '--port "${PORT:-4321}"',
    r"ng serve": '--port "${PORT:-4200}"',
    r"webpack serve|webpack-dev-server": '--port "${PORT:-8080}"',
}


@dataclass(frozen=True)
class Project:
    paths: Collection[str]
    read: Callable[[str], bytes]  # gives nothing for a file that is not there


@dataclass(frozen=True)
class Guess:
    setup: list[str] = field(default_factory=list)
    check: list[str] = field(default_factory=list)
    run: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


def guess(project: Project) -> dict[str, Any]:
    """A project in several languages gets a line for each. Raises BadFile."""
    found = [each(project) for each in (_python, _node, _cargo, _go)]
    make = _make(project)
    values = {
        "setup_command": "\n".join([line for each in found for line in each.setup] or make.setup),
        "check_command": "\n".join([line for each in found for line in each.check] or make.check),
        "run_commands": {name: run for each in found for name, run in each.run.items()} or make.run,
        "check_folders": [folder for each in found for folder in each.folders],
    }
    return {name: value for name, value in values.items() if value}


def _python(project: Project) -> Guess:
    paths = project.paths
    requirements = sorted(filter(REQUIREMENTS.fullmatch, paths))
    if not (requirements or "pyproject.toml" in paths or "setup.py" in paths):
        return Guess()
    about = toml_of("pyproject.toml", project.read("pyproject.toml"))
    naming = ("pyproject.toml", "setup.cfg", "tox.ini", *requirements)
    names_pytest = any(b"pytest" in project.read(name) for name in naming)
    is_django = "manage.py" in paths
    # Not unittest, which succeeds when it finds no test. pytest runs the same tests.
    tests = "manage.py test" if is_django and not names_pytest else "-m pytest"
    more = ["pytest"] if "pytest" in tests else []
    extras = [n for n in TEST_EXTRAS if n in table_in(about, "project", "optional-dependencies")]
    python = "python3"  # a check has .venv/bin first on its PATH
    if "uv.lock" in paths or table_in(about, "tool", "uv"):
        python = "uv run python"
        if "pytest" in _names_in(table_in(about, "dependency-groups").get("dev")):
            more = []
        setup = [" --extra ".join(["uv sync", *extras]), *(f"uv pip install {m}" for m in more)]
    elif "poetry.lock" in paths or table_in(about, "tool", "poetry"):
        setup = ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"]
        setup += [f"poetry run pip install {each}" for each in more]
    else:
        wanted = [word for name in requirements for word in ("-r", name)] + more
        if "setup.py" in paths or "build-system" in about:
            wanted = ["-e", f".[{','.join(extras)}]" if extras else ".", *wanted]
        elif isinstance(needs := table_in(about, "project").get("dependencies"), list):
            wanted += map(str, needs)
        setup = ["python3 -m venv .venv", "echo '*' > .venv/.gitignore"]
        setup += [shlex.join([".venv/bin/pip", "install", *wanted])] if wanted else []
    check = [f"{python} {tests}"] if any(map(PYTHON_TEST.search, paths)) else []
    run = {"server": '.venv/bin/python manage.py runserver "${PORT:-8000}"'} if is_django else {}
    return Guess(setup, check, run)


def _names_in(requirements: object) -> list[str]:
    listed = requirements if isinstance(requirements, list) else []
    return [re.split(r"[^\w.-]", str(each))[0] for each in listed]


def _node(project: Project) -> Guess:
    if "package.json" not in project.paths:
        return Guess()
    package = json_of("package.json", project.read("package.json"))
    installs = (install for lock, install in NODE_INSTALLS.items() if lock in project.paths)
    install = next(installs, "npm install --no-package-lock")
    manager, scripts = install.split()[0], table_in(package, "scripts")
    has_tests = "test" in scripts and "no test specified" not in str(scripts["test"])
    return Guess(
        [install],
        [f"{manager} test"] if has_tests else [],
        {n: _script(manager, n, str(scripts[n])) for n in ("dev", "start") if n in scripts},
        ["~/.cache/node/corepack"] if has_tests and "packageManager" in package else [],
    )


def _script(manager: str, name: str, script: str) -> str:
    last = re.split(r"[;&|]", script)[-1].strip()
    for server, options in PORT_OPTIONS.items():
        if re.match(rf"(cross-env |npx |\w+=\S* )*({server})(?! build)( |$)", last):
            # Only npm takes the dashes away. The others would pass them on.
            return f"{manager} run {name} {'-- ' if manager == 'npm' else ''}{options}"
    return f"{manager} run {name}"


def _cargo(project: Project) -> Guess:
    if "Cargo.toml" not in project.paths:
        return Guess()
    # The worktree's own target folder may be read-only in a check.
    check = 'cargo test --offline --target-dir "$(mktemp -d)"'
    run = {"cargo": "cargo run"} if "src/main.rs" in project.paths else {}
    return Guess(["cargo fetch"], [check], run)


def _go(project: Project) -> Guess:
    if "go.mod" not in project.paths:
        return Guess()
    run = {"go": "go run ."} if "main.go" in project.paths else {}
    return Guess(["go mod download"], ["go test ./..."], run, ["~/go/pkg/mod"])


def _make(project: Project) -> Guess:
    def first(*targets: str) -> list[str]:
        return [f"make {each}" for each in targets if each in offered][:1]

    text = project.read("Makefile").decode("utf-8-sig", errors="replace")
    rules = re.findall(r"^([\w][\w .-]*):(?!:?=)", text, re.MULTILINE)
    offered = {target for rule in rules for target in rule.split()}
    run = {command.split()[1]: command for command in first("dev", "run", "serve")}
    return Guess(first("setup", "deps", "bootstrap"), first("test", "check"), run)
