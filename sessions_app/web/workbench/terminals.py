"""The tabs of a worktree's terminals, and the page that shows one of them."""

from collections import Counter
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.access import Need, access_of, requires
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.processes.tmux import SCROLLBACK
from sessions_app.queries.terminals import find_terminal, open_to
from sessions_app.rules.terminals import LARGEST_PASTE

# xterm.js writes styles of its own. Hence a page apart, so that the shell's policy stays strict.
FRAME_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'self'"
)


@require_safe
@requires(Need.OPERATE)
def tabs(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    seen, labelled = Counter[str](), []
    worktree = find_worktree(worktree_id)
    for terminal in open_to(access_of(request)).filter(worktree=worktree):
        seen[name := str(terminal)] += 1
        labelled.append((terminal, f"{name} {seen[name]}" if seen[name] > 1 else name))
    context = {"terminals": labelled, "worktree": worktree}
    return render(request, "workbench/terminal_tabs.html", context)


@require_safe
@requires(Need.OPERATE)
def page(request: HttpRequest, terminal_id: UUID) -> HttpResponse:
    limits = {"scrollback": SCROLLBACK, "paste": LARGEST_PASTE}
    context = {"terminal": find_terminal(terminal_id), "limits": limits}
    response = render(request, "workbench/terminal.html", context)
    response["Content-Security-Policy"] = FRAME_POLICY
    return response
