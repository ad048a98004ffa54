from django import template

from review_app import wording
from review_app.web import cards, checks, landing_dialogs

register = template.Library()

register.inclusion_tag("reviews/card.html", name="review_card")(cards.card)
register.inclusion_tag("reviews/dock.html", name="task_dock")(cards.dock)

register.inclusion_tag("reviews/worktree_check.html")(checks.worktree_check)
register.inclusion_tag("landing/line.html")(landing_dialogs.worktree_landing)
register.filter("review_proof", wording.proof)
register.filter("check_purpose", wording.check_purpose)
register.filter("refusal", wording.refusal)
register.filter("review_title", wording.title)
register.filter("review_standing", wording.standing)
register.filter("task_phase", wording.phase)
register.filter("pause_reason", wording.pause)
register.filter("node_state", wording.node_state)
register.filter("check_result", wording.check_result)
register.filter("term", wording.term)
