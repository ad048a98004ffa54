"""What a citation opens: a check's output, a finding's lines, or the changes to the tests."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from review_app.controller.commands import allowed
from review_app.models import Check, Outcome, Review
from review_app.rules.states import Purpose
from review_app.web.cards import ABOUT_TESTS, button
from review_app.web.checks import draw_check
from sessions_app.access import Need, access_of, requires
from sessions_app.models import Role


@require_safe
@requires(Need.VIEW)
def check(request: HttpRequest, review_id: UUID, number: int) -> HttpResponse:
    return draw_check(request, get_object_or_404(Check, review=review_id, number=number))


@require_safe
@requires(Need.VIEW)
def lines(request: HttpRequest, outcome_id: int, index: int) -> HttpResponse:
    outcome = get_object_or_404(Outcome, id=outcome_id)
    cited = outcome.evidence[index] if index < len(outcome.evidence) else {}
    if "excerpt" not in cited:
        raise Http404
    marked = range(cited["line"], max(cited["end_line"] or 0, cited["line"]) + 1)
    numbered = [
        (n, text, n in marked) for n, text in enumerate(cited["excerpt"], cited["first_line"])
    ]
    may_operate = access_of(request).may(Role.OPERATE, outcome.review.chat.worktree.repository_id)
    context = {"outcome": outcome, "cited": cited, "lines": numbered, "may_operate": may_operate}
    return render(request, "reviews/lines.html", context)


@require_safe
@requires(Need.VIEW)
def changed_tests(request: HttpRequest, review_id: UUID) -> HttpResponse:
    review = get_object_or_404(Review, id=review_id)
    task = review.task if review.task and review.task.review_id == review.id else None
    offered = [each for each in allowed(task) if each in ABOUT_TESTS]
    context = {
        "review": review,
        "run": review.last_run(Purpose.OLD_TESTS),
        "buttons": [button(task, command) for command in offered] if task else [],
    }
    return render(request, "reviews/changed_tests.html", context)
