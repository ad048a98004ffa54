import os
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

OUR_PREFIXES = ("ORCA_", "DJANGO_", "CELERY_")


def without_ours(environment: Mapping[str, str]) -> dict[str, str]:
    """The user's environment as their terminal has it, less our settings and our virtualenv."""
    kept = {name: value for name, value in environment.items() if not name.startswith(OUR_PREFIXES)}
    if sys.prefix == sys.base_prefix:
        return kept
    ours = _resolved(sys.prefix)
    if "VIRTUAL_ENV" in kept and _resolved(kept["VIRTUAL_ENV"]) == ours:
        del kept["VIRTUAL_ENV"]
        kept.pop("VIRTUAL_ENV_PROMPT", None)
    if "PATH" in kept:
        folders, programs = kept["PATH"].split(os.pathsep), ours / "bin"
        kept["PATH"] = os.pathsep.join(f for f in folders if _resolved(f) != programs)
    return kept


@lru_cache  # every call of git comes here, and resolving takes a system call for each part
def _resolved(folder: str) -> Path:
    return Path(folder).resolve()
