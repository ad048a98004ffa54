from collections.abc import Callable
from typing import Any

from django import template

from orca_web.platform.translating import translated
from review_app import wording
from review_app.web import cards, checks, landing_dialogs

register = template.Library()

register.inclusion_tag("reviews/card.html", name="review_card")(cards.card)
register.inclusion_tag("reviews/dock.html", name="task_dock")(cards.dock)

register.inclusion_tag("reviews/worktree_check.html")(checks.worktree_check)
register.inclusion_tag("landing/line.html")(landing_dialogs.worktree_landing)
register.filter("refusal", wording.refusal)
register.filter("review_title", lambda review: wording.title(review, translated))


def _register_translated(name: str, english: Callable[[Any], Any]) -> None:
    """It gives words, or words with the class that colours them."""

    def in_language(subject: object) -> object:
        said = english(subject)
        if isinstance(said, tuple):
            return (translated(said[0]), *said[1:])
        return said and translated(said)

    register.filter(name, in_language)


_register_translated("review_proof", wording.proof)
_register_translated("review_standing", wording.standing)
_register_translated("check_purpose", wording.check_purpose)
_register_translated("check_result", wording.check_result)
_register_translated("task_phase", wording.phase)
_register_translated("pause_reason", wording.pause)
_register_translated("node_state", wording.node_state)
_register_translated("term", wording.term)
