"""Which files say what a project depends on, and where that gets installed. It goes by names."""

import re
from pathlib import PurePosixPath

INSTALLED = ("node_modules", ".venv", "venv", "vendor")
DECLARING = re.compile(
    r"package(?:-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?"
    r"|(?:.+-)?requirements.*\.txt|pyproject\.toml|setup\.(?:py|cfg)|Pipfile(?:\.lock)?"
    r"|(?:uv|poetry|pdm)\.lock|Gemfile(?:\.lock)?|composer\.(?:json|lock)|go\.(?:mod|sum)"
)


def declares_dependencies(path: str) -> bool:
    file = PurePosixPath(path)
    return bool(DECLARING.fullmatch(file.name)) or file.parent.name == "requirements"
