"""Which files are a project's tests, and which select or run them. It goes by their names."""

import re
from pathlib import PurePosixPath

from sessions_app.rules.project_files import BadFile, json_of, table_in, toml_of

TEST_FOLDERS = {
    *("test", "tests", "spec", "specs", "e2e", "cypress", "testdata", "fixtures"),
    *("__tests__", "__snapshots__", "__mocks__", "__fixtures__"),
}
TEST_NAME = re.compile(r"(?:^|[._-])(?:tests?|spec)[._-]|[a-z]Tests?\.|^(?:runtests?|setupTests)\.")
PLAINLY_A_TEST = re.compile(r"^tests?[._]|_test\.|\.(?:test|spec)\.|_spec\.rb$|[a-z]Tests?\.")
CODE = {
    *(".py", ".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts", ".go", ".rs", ".rb"),
    *(".sh", ".bash", ".bats", ".java", ".kt", ".scala", ".cs", ".php", ".c", ".cc", ".cpp"),
    *(".swift", ".exs", ".lua", ".dart", ".zig", ".hs", ".clj", ".pl", ".t", ".R", ".jl"),
}
CONTROL_NAME = re.compile(
    r"conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|setup\.cfg|\.coveragerc"
    r"|pyproject\.toml|(?:site|user)customize\.py|package\.json|\.npmrc|\.yarnrc(?:\.yml)?"
    r"|(?:jest|vite(?:st)?|ava|karma|playwright|cypress)\.(?:conf|config|setup|workspace)\..+"
    r"|\.(?:mocharc|taprc|nycrc|c8rc|rspec)(?:\..+)?|mocha\.opts|phpunit\.xml(?:\.dist)?"
    r"|Cargo\.toml|nextest\.toml|(?:GNUm|M|m)akefile|[Jj]ustfile"
    r"|Rakefile|pom\.xml|build\.gradle(?:\.kts)?|pnpm-workspace\.yaml|Taskfile\.ya?ml"
)
# `python -m` finds the first two before the real ones.
CONTROL_PATH = re.compile(r"(?:pytest|unittest)(?:\.py|/__(?:init|main)__\.py)|\.cargo/config.*")
# These files also list dependencies and versions, which honest work changes all the time.
DECIDING_KEYS = {
    "package.json": ("scripts", "config", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc"),
    "pyproject.toml": ("pytest", "coverage", "tox", "hatch", "poe", "pdm", "taskipy"),
    "Cargo.toml": ("test", "lib"),
}
SHORT_OF_COVERAGE = re.compile(
    r"coverage.{0,80}(?:threshold|not reached|fail[-_]under|does not meet)", re.IGNORECASE
)


def is_control(path: str) -> bool:
    return bool(CONTROL_NAME.fullmatch(PurePosixPath(path).name) or CONTROL_PATH.fullmatch(path))


def is_test(path: str) -> bool:
    """Or a fixture of one."""
    file = PurePosixPath(path)
    pattern = PLAINLY_A_TEST if file.suffix == ".py" and "spec" in file.name else TEST_NAME
    named = file.suffix in {*CODE, ".snap"} and pattern.search(file.name)
    return not is_control(path) and bool(named or TEST_FOLDERS.intersection(file.parent.parts))


def is_test_code(path: str) -> bool:
    return is_test(path) and PurePosixPath(path).suffix in CODE


def cannot_be_the_product(path: str) -> bool:
    """As against a script that the check starts, or a file such as `ab_test_groups.py`."""
    file = PurePosixPath(path)
    in_folder = TEST_FOLDERS.intersection(file.parent.parts)
    return is_control(path) or bool(in_folder or PLAINLY_A_TEST.search(file.name))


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
        table_in(document, "features").get("default"),
        *map(table_in(document, "workspace").get, ("members", "default-members", "exclude")),
        table_in(document, "project", "entry-points").get("pytest11"),
    ]


def name_beside(path: str) -> str:
    """Another name, under which a runner would find the same test."""
    file = PurePosixPath(path)
    stem, dot, rest = file.name.partition(".")
    ends_so = stem.endswith(("_test", "_spec"))
    return str(file.with_name(f"new_{file.name}" if ends_so else f"{stem}_new{dot}{rest}"))
