"""What a citation opens: a check's output, or the lines that a finding is about."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from review_app.models import Check, Outcome
from sessions_app.access import Need, requires

SHOWN = 100_000  # characters of the end of each stream


@require_safe
@requires(Need.VIEW)
def check(request: HttpRequest, review_id: UUID, number: int) -> HttpResponse:
    found = get_object_or_404(Check, review=review_id, number=number)
    streams = [text for text in (found.stdout, found.stderr) if text] or [found.tail]
    context = {"check": found, "streams": [text[-SHOWN:] for text in streams if text]}
    return render(request, "reviews/check.html", context | {"cut": max(map(len, streams)) > SHOWN})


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
    return render(
        request, "reviews/lines.html", {"outcome": outcome, "cited": cited, "lines": numbered}
    )
