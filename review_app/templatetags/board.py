from typing import Any

from django import template

from sessions_app.web.shell import feed

register = template.Library()


@register.simple_tag(takes_context=True)
def board_groups(context: dict[str, Any]) -> str:
    return feed.overview_for(context["request"]).board.draw()
