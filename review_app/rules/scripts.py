"""Which of a project's own scripts a command starts, directly or through npm or make.

What those start in turn is left out, since that may well be the code under test. So is a file that
the command only names, as in `mypy app.py`.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile, islice, pairwise, takewhile

from sessions_app.rules.project_files import BadFile, json_of, table_in

INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|python[\d.]*|node|ruby|perl|tsx|coverage")
# A word that comes before the real program: one that starts another, its options, or a variable.
PRELUDE = re.compile(
    r"if|then|else|do|!|\{|exec|time|timeout|nice|env|cross-env|xvfb-run|npx|uv|poetry|pdm|run"
    r"|-.*|\d.*|\w+=.*"
)
NPM = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
FOLDER_OPTIONS = ("-C", "--prefix", "--dir", "--cwd")
MAKE_RULE = re.compile(r"^([^\s:=#][^:=\n]*):(?!=)(.*)((?:\n\t.*)*)", re.MULTILINE)
MAKE_VARIABLE = re.compile(r"^(\w+) *[:?]?= *(.*)", re.MULTILINE)
NOT_A_SCRIPT = ("-m", "-c", "-n", "--check")  # a module, some code, or a file that is only parsed
MOST_RECIPES = 200

Read = Callable[[str], bytes]  # gives nothing for a file that is not there


def run_by(command: str, read: Read) -> set[str]:
    found: set[str] = set()
    recipes = [(".", command)]
    for start, text in islice(recipes, MOST_RECIPES):  # which grow meanwhile
        folders = {start}  # a `cd` may have been in a subshell, so each stays possible
        for words in _commands_in(text):
            if words[0] == "cd":
                folders |= {_path(folder, words[-1]) for folder in list(folders)[:MOST_RECIPES]}
            for folder in folders:
                paths = (_path(folder, name) for name in _possible_scripts(words))
                found |= {next(filter(read, paths), "")} - {""}
                recipes += [each for each in _recipes(folder, words, read) if each not in recipes]
    return found


def _commands_in(text: str) -> Iterator[list[str]]:
    for part in re.split(r"[;&|()\n]+", _unfolded(text)):
        with suppress(ValueError):  # a quote that spans parts
            words = shlex.split(part.strip().lstrip("@-"), comments=True)
            if words := list(dropwhile(PRELUDE.fullmatch, words)):
                yield words


def _possible_scripts(words: list[str]) -> list[str]:
    """The first that exists is the one. Those before it are options and their values."""
    for at, word in enumerate(words):
        if INTERPRETER.fullmatch(posixpath.basename(word)) or (at, word) == (0, "."):
            return list(takewhile(lambda each: each not in NOT_A_SCRIPT, words[at + 1 :]))
    return words[:1] if "/" in words[0] else []


def _recipes(folder: str, words: list[str], read: Read) -> list[tuple[str, str]]:
    program, *names = words
    if program.endswith("sh"):
        return [(folder, text) for option, text in pairwise(names) if option == "-c"]
    for option, value in pairwise(words):
        if option in FOLDER_OPTIONS:
            folder, names = _path(folder, value), [each for each in names if each != value]
    names = [name for name in names if not name.startswith("-") and "=" not in name]
    if program in NPM:
        with suppress(BadFile):
            manifest = json_of("package.json", read(_path(folder, "package.json")))
            wanted = [f"{when}{name}" for name in names for when in ("pre", "", "post")]
            return [
                (folder, str(text))
                for name, text in table_in(manifest, "scripts").items()
                if any(fnmatchcase(name, pattern) for pattern in wanted)
            ]
    if program == "make":
        rules = _make_rules(read(_path(folder, "Makefile")).decode(errors="replace"))
        names = names or next((targets for targets, *_ in rules if targets[0][0] != "."), [])
        return [
            (folder, f"make {needs}{recipe}" if needs.strip() else recipe)
            for targets, needs, recipe in rules
            if set(targets) & set(names)
        ]
    return []


def _make_rules(makefile: str) -> list[tuple[list[str], str, str]]:
    text = _unfolded(makefile)
    variables = dict(MAKE_VARIABLE.findall(text)) | {"MAKE": "make"}
    text = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], ""), text)
    return [(targets.split(), needs, recipe) for targets, needs, recipe in MAKE_RULE.findall(text)]


def _unfolded(text: str) -> str:
    return text.replace("\\\n", " ")


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
