import os
import sys
from pathlib import Path

from sessions_app.providers.contract import Environment

OUR_PREFIXES = ("ORCA_", "DJANGO_", "CELERY_")


def without_ours(environment: Environment) -> dict[str, str]:
    """The user's environment as their terminal has it, less our settings and our virtualenv."""
    kept = {name: value for name, value in environment.items() if not name.startswith(OUR_PREFIXES)}
    if sys.prefix == sys.base_prefix:
        return kept
    ours = Path(sys.prefix).resolve()
    if "VIRTUAL_ENV" in kept and Path(kept["VIRTUAL_ENV"]).resolve() == ours:
        del kept["VIRTUAL_ENV"]
        kept.pop("VIRTUAL_ENV_PROMPT", None)
    if "PATH" in kept:
        folders = kept["PATH"].split(os.pathsep)
        kept["PATH"] = os.pathsep.join(f for f in folders if Path(f).resolve() != ours / "bin")
    return kept
