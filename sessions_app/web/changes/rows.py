"""A row for each changed file. Not a template, which would take most of a second for thousands."""

import hashlib

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from sessions_app.git.changes import ChangedFile
from sessions_app.git.trees import LINK
from sessions_app.rules import images

# Small files are open from the start, until the panel holds this much.
MOST_OPEN_FILES, MOST_OPEN_LINES, LONGEST_OPEN_FILE = 20, 1500, 400
ROW = (
    '<div class="file" data-path="{path}" data-blobs="{blobs}" data-mark="{mark}"><details{open}>'
    '<summary class="row" title="{path}" data-tools="{words}" data-tick="{tick}">'
    '<span class="status {status}" role="img" aria-label="{label}">{letter}</span>'
    '<span class="clip folder dim">{folder}</span><span class="clip">{name}</span>'
    '<span class="end dim clip">{note}</span>{counts}</summary></details>'
    '<div class="tools small">{tools}</div></div>'
)


def draw(files: list[ChangedFile], *, may_open: bool, may_discard: bool) -> SafeString:
    statuses = {
        "added": (_("Added"), "A"),
        "modified": (_("Modified"), "M"),
        "deleted": (_("Deleted"), "D"),
        "renamed": (_("Renamed"), "R"),
    }
    button = '<button class="link quiet" {}>{}</button>'
    opens, discards, tick = _("Open") * may_open, _("Discard") * may_discard, _("Viewed")
    opener = opens and format_html(button, "data-open-whole", opens)
    discard = discards and format_html(button, "data-discard", discards)
    viewed = format_html('<label><input type="checkbox">{}</label>', tick)
    rows, open_files, open_lines = [], 0, 0
    for file in files:
        size, blobs, mark = file.added + file.removed, _blobs(file), _mark(file)
        is_open = bool(blobs) and size <= min(LONGEST_OPEN_FILE, MOST_OPEN_LINES - open_lines)
        is_open = is_open and open_files < MOST_OPEN_FILES and file.status != "deleted"
        open_files, open_lines = open_files + is_open, open_lines + size * is_open
        is_file = file.status != "deleted" and file.kind != "repository"
        folder, slash, name = file.path.rpartition("/")
        rows.append(
            format_html(
                ROW,
                path=file.path,
                blobs=blobs,
                mark=mark,
                open=" open" if is_open else "",
                status=file.status,
                label=statuses[file.status][0],
                letter=statuses[file.status][1],
                folder=folder + slash,
                name=name,
                note=_note(file),
                counts=_counts(file),
                words=f"{opens * is_file} {discards}".strip(),
                tick=tick,
                tools=mark_safe(opener * is_file + discard + viewed * bool(mark)),
            )
        )
    return mark_safe("".join(rows))


def _blobs(file: ChangedFile) -> str:
    """The query for what the row shows when it is open, if it has anything to show."""
    shows = ["image"] * _is_image(file) + ["lines"] * bool(file.added or file.removed)
    if not shows or file.old_blob == file.new_blob:
        return ""
    return f"old={file.old_blob}&new={file.new_blob}&shows={','.join(shows)}"


def _is_image(file: ChangedFile) -> bool:
    is_plain = file.kind in ("text", "binary") and LINK not in (file.old_mode, file.new_mode)
    return is_plain and file.path.lower().endswith(tuple(images.TYPES))


def _mark(file: ChangedFile) -> str:
    """What a browser remembers of a viewed file. One that was not read could change unnoticed."""
    if not (file.old_blob or file.new_blob) or file.kind == "repository":
        return ""
    change = (file.path, file.old_blob, file.new_blob, file.old_mode, file.new_mode)
    return hashlib.blake2b(repr(change).encode(), digest_size=8).hexdigest()


def _counts(file: ChangedFile) -> SafeString:
    added = f'<span class="ok">+{file.added:d}</span>' if file.added else ""
    removed = f'<span class="bad">\N{MINUS SIGN}{file.removed:d}</span>' if file.removed else ""
    return mark_safe(added + removed)


def _note(file: ChangedFile) -> str:
    if file.staged_only:
        return _("staged only")
    if file.old_path:
        return _("was %(path)s") % {"path": file.old_path}
    if file.kind != "text" and not _is_image(file):
        kinds = {"binary": _("binary"), "large": _("too large to show")}
        return kinds.get(file.kind) or _("repository")
    if LINK in (file.old_mode, file.new_mode):
        return _("link")
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        return _("now executable") if file.new_mode.endswith("755") else _("no longer executable")
    return ""
