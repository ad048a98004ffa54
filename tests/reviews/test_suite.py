"""Telling a project's tests, and what runs them, from its code."""

import json

import pytest

from review_app.rules import scripts, suite


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("test", "test_a.py a/tests.py a_test.go src/a.test.tsx a.spec.js test.js SumTest.java"),
        ("test", "tests/data.json a/__snapshots__/b.snap run-tests.sh a/testdata/x spec/a_spec.rb"),
        ("control", "conftest.py tests/conftest.py pytest.ini a/package.json .mocharc.yml"),
        ("control", "vitest.config.mts GNUmakefile pytest.py test/mocha.opts .cargo/config.toml"),
        ("control", "vite.config.ts Rakefile pom.xml build.gradle.kts pnpm-workspace.yaml"),
        ("code", "src/spec.py openapi_spec.py"),
        ("code", "latest.py contest.js src/attest_it.go src/pytest.py docs/test.md protest/a.py"),
    ],
)
def test_a_file_is_known_by_its_name(kind, paths):
    for path in paths.split():
        assert (suite.is_test(path), suite.is_control(path)) == (kind == "test", kind == "control")


@pytest.mark.parametrize(
    ("path", "old", "harmless", "deciding"),
    [
        (
            "package.json",
            '{"scripts": {"test": "jest"}}',
            '\ufeff{"version": "2",\r\n"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}',
            '{"scripts": {"test": "jest"}, "jest": {"testPathIgnorePatterns": ["a"]}}',
        ),
        (
            "pyproject.toml",
            "[project]\nversion = '1'",
            "[project]\nversion = '2'\n[tool.ruff]\nfix = true",
            "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-k a'",
        ),
        (
            "Cargo.toml",
            "[package]",
            "[package]\n[workspace.dependencies]\na = '1'\n[features]\nfast = []",
            "[package]\nautotests = false",
        ),
    ],
)
def test_of_a_manifest_only_what_decides_on_tests_counts(path, old, harmless, deciding):
    parts = [suite.deciding_part(path, text.encode()) for text in (old, harmless, deciding, "{[")]
    assert [part == parts[0] for part in parts] == [True, True, False, False]


SCRIPTS = {"test": "npm run unit", "unit": "CI=1 node tools/go.js", "start": "node app.js"}
FILES = {
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "Makefile": "check: all\n\t@./ci all\nall:\n\tcc main.c\n\tsh gen.sh\nrun:\n\tpython app.py\n"
    "PY ?= python3\none both:\n\t$(MAKE) all\n\t$(PY) \\\n\ttools/check.py\n",
    "web/package.json": json.dumps({"scripts": {"test": "npm test && node go.js"}}),
    "web/go.js": "x",
    "ci": "#!/bin/sh\npython app.py\n",
    **dict.fromkeys(["tools/go.js", "tools/check.py", "app.js", "app.py", "main.c", "gen.sh"], "x"),
}


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("npm test", {"tools/go.js"}),
        ("make check", {"ci", "gen.sh"}),
        ("python -m doctest app.py && mypy app.py; echo 'a; b'", set()),
        ("uv run python -u tools/check.py app.py", {"tools/check.py"}),
        ("bash -euo pipefail gen.sh | tail", {"gen.sh"}),
        ("(cd tools && python check.py); . ./gen.sh", {"tools/check.py", "gen.sh"}),
        ("timeout 60 env A=1 uv run ./ci app.py", {"ci"}),
        ("if bash -c 'source gen.sh'; then ruff check . tools/check.py; fi", {"gen.sh"}),
        ("make -j2", {"ci", "gen.sh"}),
        ("make all", {"gen.sh"}),
        ("make both", {"gen.sh", "tools/check.py"}),
        ("sh gen.sh \\\n  --all\nmypy \\\n  ./app.py", {"gen.sh"}),
        ("node --check app.js && coverage run tools/check.py", {"tools/check.py"}),
        ("npx run-s 'u*'", {"tools/go.js"}),
        ("npm --prefix web test", {"web/go.js"}),
    ],
)
def test_a_check_runs_scripts_but_not_each_file_that_it_names(command, found):
    assert scripts.run_by(command, lambda path: FILES.get(path, "").encode()) == found


def test_a_test_beside_another_is_still_found():
    paths = ["t/test_a.py", "a_test.py", "a.test.js"]
    assert list(map(suite.name_beside, paths)) == [
        "t/test_a_new.py",
        "new_a_test.py",
        "a_new.test.js",
    ]
