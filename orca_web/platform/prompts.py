"""Filling in the templates of what Orca says to agents."""

from collections.abc import Mapping
from functools import cache

from django.conf import settings
from django.template import Context, Engine


def render_prompt(name: str, context: Mapping[str, object] | None = None) -> str:
    template = _engine().get_template(f"{name}.txt")
    return template.render(Context(dict(context or {}), autoescape=False, use_l10n=False))


@cache
def _engine() -> Engine:
    """Apart from the pages' own, whose libraries a worker has no use for."""
    return Engine(dirs=[str(settings.PROMPTS_DIR)], autoescape=False)
