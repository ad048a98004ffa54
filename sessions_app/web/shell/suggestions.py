"""Lists that follow what the user types. Each is only a read, and may come back empty."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import merge
from itertools import islice
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from orca_web.platform.text import HIDDEN, storable
from orca_web.platform.translating import translated_label
from sessions_app.access import Access, Need, access_of, requires
from sessions_app.models import Chat, Message, ShellCommand, Worktree
from sessions_app.queries import catalogs, host_calls, hosts, search
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.shell_commands import typed_command, typed_message
from sessions_app.supervision import supervisor

MOST_SHOWN = 12
# Each presses a button, so the palette says which buttons its page `has`.
ON_SOME_PAGES = {
    *("new-chat", "changes", "files", "preview", "terminals", "task", "stop"),
    *("rename", "archive", "delete", "fork", "terminal", "export"),
    *("commit", "push", "merge", "pull-request"),
}
MOST_HITS = 30
PROMPTS_RECALLED = 50


@requires(Need.STAFF)
def folders(request: HttpRequest) -> HttpResponse:
    found = []
    with suppress(Refusal):
        host = hosts.find_host(request.GET.get("host"))
        found = host_calls.complete_path.ask(host, storable(request.GET.get("path", "")))
    return render(request, "dialogs/folders.html", {"folders": found})


@requires(Need.OPERATE)
def files(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    found = []
    with suppress(Refusal):
        found = host_calls.find_files.ask(worktree.repository.host, worktree.path, _typed(request))
    # An agent reads a mention as far as the first space, unless it is quoted.
    rows = [(f'@"{path}"' if " " in path else f"@{path}", path, "") for path in found]
    return render(request, "chat/completions.html", {"completions": rows})


@requires(Need.OPERATE)
def commands(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """Ours, and those that the agent last reported."""
    worktree = get_object_or_404(Worktree, id=worktree_id)
    reported = catalogs.last_reported(worktree, storable(request.GET.get("agent", "")), "commands")
    typed = _typed(request).casefold()
    offered = {c["name"]: c["description"] for c in reported}
    ours = supervisor().commands()
    offered |= ours
    # Claude Code also reports commands that are for its own use, such as `__remote-workflow`.
    names = [name for name in offered if typed in name.casefold() and not name.startswith("__")]
    names.sort(key=lambda name: (not name.startswith(typed), name != typed, name not in ours, name))
    rows = [(f"/{name}", f"/{name}", translated_label(offered[name])) for name in names]
    return render(request, "chat/completions.html", {"completions": rows})


@requires(Need.VIEW)
def prompts(request: HttpRequest, chat_id: UUID) -> JsonResponse:
    """Latest first. Of commands, only the user's own, since Enter would run one again."""
    sent = Message.objects.of_users().filter(chat=chat_id).exclude(text="").order_by("-number")
    run = ShellCommand.objects.filter(chat=chat_id, item__data__author=str(request.user))
    commands = run.order_by("-item__seq").values_list("item__created_at", "item__text")
    messages = sent.values_list("accepted_at", "text")[:PROMPTS_RECALLED]
    typed = merge(
        ((at, typed_message(text)) for at, text in messages),
        (
            (at, typed_command(text))
            for at, text in commands[:PROMPTS_RECALLED]
            if HIDDEN not in text
        ),
        reverse=True,
    )
    return JsonResponse({"prompts": list(dict.fromkeys(text for _at, text in typed))})


@requires(Need.NO_ROLE)
def palette(request: HttpRequest) -> HttpResponse:
    """A list that is cut ends in an option that asks for `more` of it, `after` what is shown."""
    typed, access = _typed(request), access_of(request)
    words, more, after = typed.casefold().split(), request.GET.get("more"), _after(request)
    context: dict[str, object] = {"typed": typed, "continued": more}
    if more in (None, "hits"):
        hits = search.search(access, typed, MOST_HITS + 1, after)
        context["hits"] = hits[:MOST_HITS]
        context["more_hits"] = hits[MOST_HITS:] and hits[MOST_HITS - 1].item.id

    def matches(*texts: str) -> bool:
        text = " ".join(texts).casefold()
        return all(word in text for word in words)

    # Matched here, since SQLite ignores the case of ASCII letters only.
    places = access.limit(Worktree.objects.select_related("repository"), "repository")
    places = places.exclude(state=Worktree.State.FAILED)
    worktrees = {w.id: (w, f"{w.repository} / {w}") for w in places.order_by("-created_at")}
    chats = Chat.objects.listed().filter(worktree__in=places).order_by("-last_activity_at")
    placed: Iterator[dict[str, Any]] = (
        {**chat, "place": worktrees.get(chat["worktree"], (None, ""))[1]}
        for chat in chats.values("id", "title", "worktree", "archived_at").iterator()
    )
    listed = (w for w in worktrees.values() if words and w[0].state != Worktree.State.REMOVED)
    lists: dict[str, Iterator[object]] = {
        "chats": (c for c in placed if matches(c["title"] or _("New chat"), c["place"])),
        "worktrees": (w for w in listed if matches(w[1])),
    }
    size = MOST_SHOWN if words else MOST_SHOWN // 2
    for name, matching in lists.items():
        if more in (None, name):
            found = list(islice(matching, after, after + size + 1))
            context[name] = found[:size]
            context[f"more_{name}"] = words and found[size:] and after + size
    has = request.GET.get("has")
    lacking = set() if has is None else ON_SOME_PAGES - set(has.split(","))
    offered = {name: label for name, label in _commands(access).items() if name not in lacking}
    if not more:
        context["commands"] = {name: label for name, label in offered.items() if matches(label)}
    return render(request, "dialogs/palette_results.html", context)


def _after(request: HttpRequest) -> int:
    given = request.GET.get("after", "")[:18]
    return int(given) if given.isdecimal() else 0


def _commands(access: Access) -> dict[str, str]:
    for_operators = {
        "next-needing": _("Go to the next chat that needs you"),
        "race": _("Start a race"),
        "alerts": _("Alerts, and going on after a limit"),
    }
    for_staff = {"add-repository": _("Add a repository"), "fleet": _("Fleet")}
    return {
        "new-chat": _("New chat"),
        **(for_operators if access.staff or access.operated else {}),
        **(for_staff if access.staff else {}),
        "changes": _("Show or hide the changes"),
        "files": _("Show or hide the files"),
        "preview": _("Show or hide the preview"),
        "terminals": _("Show or hide the terminal"),
        "task": _("Show or hide the task"),
        "stop": _("Stop the agent"),
        "rename": _("Rename this chat"),
        "archive": _("Archive or restore this chat"),
        "delete": _("Delete this chat"),
        "fork": _("Fork this chat"),
        "terminal": _("Continue this chat in a terminal"),
        "export": _("Export this chat as Markdown"),
        "commit": _("Commit the changes"),
        "push": _("Push this branch"),
        "automations": _("Automations"),
        "usage": _("Usage and budgets"),
        "merge": _("Land this branch: merge it into its base"),
        "pull-request": _("Open a pull request"),
        "theme": _("Switch between light and dark"),
        "agents": _("Agents"),
        "account": _("Account and tokens"),
        "settings": _("Settings"),
        "keys": _("Keyboard shortcuts"),
    }


def _typed(request: HttpRequest) -> str:
    return storable(request.GET.get("q", "")[:500])
