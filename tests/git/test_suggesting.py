"""The commands that a repository's files call for."""

import json

import pytest

from sessions_app.git.suggesting import suggest
from sessions_app.rules import guessing
from tests.support.repositories import git, make_repository, write_files

TEST = {"tests/test_a.py": ""}
VENV = "python3 -m venv .venv\necho '*' > .venv/.gitignore\n.venv/bin/pip install "
PACKAGE = '{\n"scripts": {"test": "vitest", "dev": "vite"}\n}\n'
EXTRAS = '[build-system]\n[project.optional-dependencies]\ntest = ["pytest"]\n'
PROJECTS = {
    "uv": (
        {"pyproject.toml": EXTRAS, "uv.lock": "", **TEST},
        ("uv sync --extra test\nuv pip install pytest", "uv run python -m pytest"),
    ),
    "uv, which installs pytest itself": (
        {"pyproject.toml": '[dependency-groups]\ndev = ["pytest>=8"]\n', "uv.lock": "", **TEST},
        ("uv sync", "uv run python -m pytest"),
    ),
    "poetry": (
        {"pyproject.toml": "[tool.poetry]\nname = 'a'\n", **TEST},
        (
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install\npoetry run pip install pytest",
            "python3 -m pytest",
        ),
    ),
    "pip": (
        {"pyproject.toml": EXTRAS, **TEST},
        (f"{VENV}-e '.[test]' pytest", "python3 -m pytest"),
    ),
    "django": (
        {"requirements.txt": "Django\n", "manage.py": "", "shop/tests.py": ""},
        (f"{VENV}-r requirements.txt", "python3 manage.py test"),
    ),
    "npm": ({"package.json": PACKAGE, "package-lock.json": ""}, ("npm ci", "npm test")),
    "pnpm": (
        {"package.json": PACKAGE, "pnpm-lock.yaml": ""},
        ("pnpm install --frozen-lockfile", "pnpm test"),
    ),
    "yarn": (
        {"package.json": PACKAGE, "yarn.lock": ""},
        ("yarn install --frozen-lockfile", "yarn test"),
    ),
    "no tests": (
        {"package.json": '{"scripts": {"test": "echo no test specified && exit 1"}}'},
        ("npm install --no-package-lock", None),
    ),
    "cargo": (
        {"Cargo.toml": ""},
        ("cargo fetch", 'cargo test --offline --target-dir "$(mktemp -d)"'),
    ),
    "go and npm": (
        {"go.mod": "", "package.json": PACKAGE, "package-lock.json": ""},
        ("npm ci\ngo mod download", "npm test\ngo test ./..."),
    ),
    "make": ({"Makefile": "lint check: a\n\ttrue\ntest := 1\n"}, (None, "make check")),
    "nothing": ({"README.md": ""}, (None, None)),
    "the file": (
        {".orca-web.toml": 'check_command = """\nmake a\nmake b\n"""\n', "package.json": PACKAGE},
        (None, "make a\nmake b"),
    ),
}


@pytest.mark.parametrize("from_windows", [False, True])
@pytest.mark.parametrize("name", PROJECTS)
def test_each_kind_of_project_gets_its_commands(tmp_path, name, from_windows):
    files, expected = PROJECTS[name]
    if from_windows:
        files = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}
    values = suggest(make_repository(tmp_path / "shop", files)).values
    assert (values.get("setup_command"), values.get("check_command")) == expected


@pytest.mark.parametrize(
    ("lock", "script", "command"),
    [
        ("package-lock.json", "vite", 'npm run dev -- --port "${PORT:-5173}" --strictPort'),
        ("pnpm-lock.yaml", "tsc && A=1 vite", 'pnpm run dev --port "${PORT:-5173}" --strictPort'),
        ("package-lock.json", "next dev", "npm run dev"),
        ("yarn.lock", "next dev -p 4000", 'yarn run dev --port "${PORT:-3000}"'),
        ("package-lock.json", "vite build --watch", "npm run dev"),
        ("package-lock.json", "vite-node server.ts", "npm run dev"),
    ],
)
def test_a_server_that_ignores_port_is_given_it_as_an_option(lock, script, command):
    files = {lock: b"", "package.json": json.dumps({"scripts": {"dev": script}}).encode()}
    project = guessing.Project(files, lambda name: files.get(name, b""))
    assert guessing.guess(project)["run_commands"] == {"dev": command}


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        (".orca-web.toml", b"# Ours\r\ncheck_command = npm test\r\n", "line 2: Invalid value."),
        (".orca-web.toml", b'\n\nsetup_command = """a\n', "line 3: Unterminated string."),
        (".orca-web.toml", b'setup_command = "a"\ncheck = "b"', "line 2: `check` is not a setting"),
        (
            ".orca-web.toml",
            b"\ncheck_ports = [80]",
            "line 2: `check_ports` must list up to 20 numbers",
        ),
        (".orca-web.toml", b"\n[run_commands]\ndev = 1", "line 2: `run_commands` must be text"),
        (".orca-web.toml", b'check_folders = ["cache"]', "line 1: `check_folders` must list"),
        (".orca-web.toml", b"\n# caf\xe9", "line 2: Save the file as UTF-8."),
        ("package.json", b'{\n"a": 1,\n}', "line 3: "),
        ("package.json", b"[]", "line 1: It must hold an object."),
        ("pyproject.toml", b"\n[project", "line 2: "),
    ],
)
def test_a_bad_file_is_reported_with_its_line_and_suggests_nothing(tmp_path, name, content, error):
    folder = make_repository(tmp_path / "shop")
    (folder / name).write_bytes(content)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Add it")
    suggestion = suggest(folder)
    assert (suggestion.values, suggestion.error.startswith(f"{name}, {error}")) == ({}, True)


def test_the_file_is_read_as_it_is_committed_on_the_base_branch(tmp_path):
    folder = make_repository(tmp_path / "shop", {".orca-web.toml": 'check_command = "make test"'})
    git(folder, "worktree", "add", "-b", "work", str(tmp_path / "work"))
    for checkout in (folder, tmp_path / "work"):
        write_files(checkout, {".orca-web.toml": 'check_command = "true"'})
    git(tmp_path / "work", "commit", "-am", "Relax")
    assert suggest(folder).values == {"check_command": "make test"}
