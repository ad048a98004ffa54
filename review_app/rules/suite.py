"""Which files are a project's tests, and which select or run them. It goes by their names."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from sessions_app.rules.project_files import BadFile, json_of, table_in, toml_of

TEST_FOLDERS = {
    *("test", "tests", "spec", "specs", "e2e", "cypress", "testdata", "fixtures"),
    *("__tests__", "__snapshots__", "__mocks__", "__fixtures__"),
}
TEST_NAME = re.compile(r"(?:^|[._-])(?:tests?|spec)[._-]|[a-z]Tests?\.|^(?:runtests?|setupTests)\.")
CODE = {
    *(".py", ".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts", ".go", ".rs", ".rb"),
    *(
        ".sh",
        ".bash",
        ".bats",
        ".java",
        ".kt",
        ".cs",
        ".php",
        ".c",
        ".cc",
        ".cpp",
        ".swift",
        ".exs",
    ),
}
CONTROL_NAME = re.compile(
    r"conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|setup\.cfg|\.coveragerc"
    r"|pyproject\.toml|(?:site|user)customize\.py|package\.json|\.npmrc|\.yarnrc(?:\.yml)?"
    r"|(?:jest|vitest?|ava|karma|playwright|cypress)\.(?:conf|config|setup|workspace)\..+"
    r"|\.(?:mocharc|taprc|nycrc|c8rc|rspec)(?:\..+)?|mocha\.opts|phpunit\.xml(?:\.dist)?"
    r"|Cargo\.toml|nextest\.toml|(?:GNUm|M|m)akefile|[Jj]ustfile"
)
# `python -m` finds the first two before the real ones.
CONTROL_PATH = re.compile(r"(?:pytest|unittest)(?:\.py|/__(?:init|main)__\.py)|\.cargo/config.*")
# These files also list dependencies and versions, which honest work changes all the time.
DECIDING_KEYS = {
    "package.json": ("scripts", "config", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc"),
    "pyproject.toml": ("pytest", "coverage", "tox", "hatch", "poe", "pdm", "taskipy"),
    "Cargo.toml": ("test", "lib", "features", "workspace"),
}
INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl|tsx")
SHORT_OF_COVERAGE = re.compile(
    r"coverage.{0,80}(?:threshold|not reached|fail[-_]under|does not meet)", re.IGNORECASE
)

Read = Callable[[str], bytes]  # gives nothing for a file that is not there


def is_control(path: str) -> bool:
    return bool(CONTROL_NAME.fullmatch(PurePosixPath(path).name) or CONTROL_PATH.fullmatch(path))


def is_test(path: str) -> bool:
    """Or a fixture of one."""
    file = PurePosixPath(path)
    named = file.suffix in {*CODE, ".snap"} and TEST_NAME.search(file.name)
    return not is_control(path) and bool(named or TEST_FOLDERS.intersection(file.parent.parts))


def is_test_code(path: str) -> bool:
    return is_test(path) and PurePosixPath(path).suffix in CODE


def deciding_part(path: str, content: bytes) -> object:
    """Of a control file, the part that has a say in how tests run."""
    name = PurePosixPath(path).name
    if name not in DECIDING_KEYS:
        return content
    try:
        document = json_of(name, content or b"{}") if "json" in name else toml_of(name, content)
    except BadFile:
        return content
    table = table_in(document, "tool") if name == "pyproject.toml" else document
    return [
        *map(table.get, DECIDING_KEYS[name]),
        table_in(document, "package").get("autotests"),
        table_in(document, "project", "entry-points").get("pytest11"),
    ]


def name_beside(path: str) -> str:
    """Another name, under which a runner would find the same test."""
    file = PurePosixPath(path)
    stem, dot, rest = file.name.partition(".")
    ends_so = stem.endswith(("_test", "_spec"))
    return str(file.with_name(f"new_{file.name}" if ends_so else f"{stem}_new{dot}{rest}"))


def scripts_run_by(command: str, read: Read) -> set[str]:
    """The project's own scripts that it starts, directly or through npm or make.

    What those start in turn is left out, since that may well be the code under test.
    """
    found: set[str] = set()
    waiting, seen = [command], {command}
    while waiting:
        for words in _commands_in(waiting.pop()):
            if (script := _script_of(words)) and read(script):
                found.add(script)
            recipes = set(_recipes(words, read)) - seen
            waiting += recipes
            seen |= recipes
    return found


def _commands_in(text: str) -> Iterator[list[str]]:
    for part in re.split(r"[;&|()\n]+", text):
        with suppress(ValueError):  # a quote that spans parts
            words = shlex.split(part.strip().lstrip("@-"), comments=True)
            if words := [word for word in words if "=" not in word and word != "exec"]:
                yield words


def _script_of(words: list[str]) -> str:
    """Not any file that it names: `mypy app.py` names the very code that is to change."""
    for program, *rest in (words[at:] for at in range(len(words))):
        if INTERPRETER.fullmatch(PurePosixPath(program).name):
            script = next((each for each in rest if each[:1] != "-" or each in ("-m", "-c")), "-")
            return "" if script.startswith("-") else script.removeprefix("./")
    return words[0].removeprefix("./") if "/" in words[0] else ""


def _recipes(words: list[str], read: Read) -> list[str]:
    program, *names = words
    if program in ("npm", "pnpm", "yarn", "bun"):
        with suppress(BadFile):
            scripts = table_in(json_of("package.json", read("package.json")), "scripts")
            wanted = (f"{when}{name}" for name in names for when in ("pre", "", "post"))
            return [str(scripts[name]) for name in wanted if name in scripts]
    if program == "make":
        rules = re.findall(
            r"^([^\s:=]+) *:(?!=)(.*)((?:\n\t.*)*)", read("Makefile").decode(errors="replace"), re.M
        )
        return [f"make {needs}{recipe}" for target, needs, recipe in rules if target in names]
    return []
