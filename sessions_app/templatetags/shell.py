import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial

from django import template
from django.utils import timezone
from django.utils.html import conditional_escape, escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from orca_web.platform.translating import translated
from sessions_app.actions.chats.options import mode_summaries
from sessions_app.queries.budgets import dollars
from sessions_app.queries.usage import Total
from sessions_app.web.chat import ansi as _ansi
from sessions_app.web.chat import bidi, remembered
from sessions_app.web.chat.file_links import FileLinks

register = template.Library()

LONGEST_SUBJECT = 1000
MOST_MARKED = 8000  # characters of a message; each fence that is never closed searches them all
HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")
FENCED_OR_QUOTED = re.compile(r"^(`{3,})[^`\n]*\n(.*?\n)\1$\n?|`[^`\n]+`", re.MULTILINE | re.DOTALL)


@register.filter
def markdown(text: str, link_root: str = "") -> SafeString:
    return remembered.render(text, FileLinks(link_root) if link_root else None)


@register.filter
def file_links(text: str, link_root: str) -> str:
    return FileLinks(link_root).in_text(text) if link_root else text


@register.filter
def subject_links(call: Mapping[str, str], link_root: str) -> str:
    """A tool call's subject, if it names files to link to. One opens at its first changed line."""
    whole = call.get("subject") or ""
    if not link_root or call.get("tool") not in ("read", "edit") or len(whole) > LONGEST_SUBJECT:
        return ""
    paths = whole.split(", ")
    lines = diff_lines(call.get("diff") or "") if len(paths) == 1 else ()
    line = next((number for kind, number, _ in lines if kind in ("add", "del")), None)
    tags = [(FileLinks(link_root).opening(path, line), escape(path)) for path in paths]
    links = ", ".join(f"{tag}{path}</a>" if tag else path for tag, path in tags)
    return mark_safe(links) if any(tag for tag, _ in tags) else ""


@register.filter
def pointer_only(links: SafeString) -> SafeString:
    """For a <summary>, inside which nothing may take the focus."""
    return mark_safe(links.replace('<a href="#"', "<a"))


@register.filter
def pairs(mapping: Mapping[str, object]) -> list[tuple[str, object]]:
    """A template's `.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def mode_summary(mode: str) -> str:
    summary = mode_summaries().get(mode)
    return _("The agent %(does)s.") % {"does": translated(summary)} if summary else ""


@register.filter
def ansi(output: str, link_root: str = "") -> SafeString:
    return _ansi.render(output, FileLinks(link_root).in_text if link_root else escape)


@register.filter
def as_code(text: str) -> SafeString:
    return bidi.in_code(conditional_escape(text))


@register.filter
def code_spans(text: str) -> SafeString:
    """Plain text in which only `backticks` mean anything."""
    return mark_safe(re.sub("`([^`\n]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def code_blocks(text: str) -> SafeString:
    """Plain text in which only fenced code means anything."""
    marked, rest = escape(text[:MOST_MARKED]), escape(text[MOST_MARKED:])
    as_written = partial(_as_written, right_to_left=bool(bidi.LETTER.search(marked)))
    return mark_safe(FENCED_OR_QUOTED.sub(as_written, marked) + rest)


def _as_written(found: re.Match[str], right_to_left: bool) -> str:
    if found[2]:
        return f"<code>{bidi.in_code(found[2])}</code>"
    # Among words that run from right to left, `--force` would read as `force--`.
    return f'<bdi dir="ltr">{found[0]}</bdi>' if right_to_left else found[0]


@register.filter
def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return _("%(hours)d h %(minutes)d m") % {"hours": minutes // 60, "minutes": minutes % 60}
    if minutes:
        return _("%(minutes)d m %(seconds)d s") % {"minutes": minutes, "seconds": rest}
    return _("%(seconds)s s") % {"seconds": f"{seconds:.1f}" if seconds < 10 else rest}


@register.filter
def exact_time(moment: datetime) -> SafeString:
    """The browser fills it in, in its own zone."""
    return format_html('<time datetime="{}" data-clock="exact"></time>', moment.isoformat())


@register.filter
def age(moment: datetime) -> str:
    minutes = int((timezone.now() - moment).total_seconds() // 60)
    if minutes < 1:
        return _("now")
    if minutes < 60:
        return _("%(n)dm") % {"n": minutes}
    if minutes < 24 * 60:
        return _("%(n)dh") % {"n": minutes // 60}
    return _("%(n)dd") % {"n": minutes // (24 * 60)}


@register.filter
def thousands(count: int) -> str:
    if count >= 999_950:
        return f"{count / 1_000_000:,.1f}M"
    return f"{count / 1000:.1f}k" if count >= 1000 else str(count)


register.filter(dollars)


@register.filter
def cost(total: Total) -> str:
    known = dollars(total["cost_usd"])
    if not total["unpriced_tokens"]:
        return known
    return _("%(cost)s + unknown") % {"cost": known} if total["cost_usd"] else _("unknown")


@register.filter
def cost_or_tokens(total: Total) -> str:
    """Where there is room for only one."""
    if total["cost_usd"]:
        return cost(total)
    return _("%(n)s tokens, price unknown") % {"n": thousands(total["unpriced_tokens"])}


@register.filter
def diff_lines(diff: str) -> Iterator[tuple[str, int | str, str]]:
    """Each line's class, number and text. Unlike a patch parser, it takes a clipped diff too."""
    old = new = file_begins = 0
    for index, line in enumerate(diff.removesuffix("\n").split("\n")):
        if line.startswith("diff "):
            file_begins = index + 1
            yield "file", "", line.removeprefix("diff ")
        elif line.startswith("@@"):
            header = HUNK_HEADER.match(line)
            old, new = map(int, header.groups()) if header else (1, 1)
            if index > file_begins:
                yield "gap", "", "⋯"
        elif line.startswith("+"):
            yield "add", new, line[1:]
            new += 1
        elif line.startswith("-"):
            yield "del", old, line[1:]
            old += 1
        elif not line.startswith("\\"):
            yield "same", new, line[1:]
            old, new = old + 1, new + 1
