"""A transcript of Claude's, as the prompts and events that a chat would have had."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers import files, replaying
from sessions_app.providers.claude.content import Content
from sessions_app.providers.claude.notices import plain
from sessions_app.providers.claude.requests import PLAN_TOOL, QUESTION_TOOL
from sessions_app.providers.claude.tools import image_of
from sessions_app.providers.claude.transcript import Tree, blocks_of, in_use, texts_of, typed
from sessions_app.providers.contract import (
    Errand,
    Json,
    Output,
    Prompt,
    Recorded,
    UsersCommand,
    Write,
)
from sessions_app.providers.events import Notice, TextFinished

AGENT_ID = re.compile(r"[\w-]{1,100}")
SUMMARY = re.compile(r"^Summary:\n(.*?)(\n\nIf you need specific details|\Z)", re.DOTALL | re.M)
NO_ANSWER = "No response requested."  # with which Claude closes a turn that it finds open
Told = Output | Prompt | UsersCommand


class Replay:
    def __init__(self, transcript: Path, folder: Path) -> None:
        self._transcript = transcript
        self._content = Content(folder)
        self._losses = replaying.Losses()
        self._seen: set[str] = set()  # entries and subagents
        self._plans: set[str] = set()  # the calls that proposed them
        self._command: str | None = None  # the user's, whose output is the next entry
        self._compacted = False  # and nothing has been said since

    def __iter__(self) -> Iterator[Recorded]:
        tree = Tree(files.entries(self._transcript, 'Uuid"'))
        self._losses.has_gaps = tree.has_gaps
        yield from self._replayed(in_use(self._transcript, tree), parent="")
        yield from (Recorded("", each) for each in self._without_output())
        yield from self._losses.told()

    def _replayed(self, entries: Iterable[Json], parent: str) -> Iterator[Recorded]:
        for entry in entries:
            self._seen.add(str(entry.get("uuid")))
            with self._losses.counting():
                yield from self._subagent(entry)
                for what in self._steps(entry, parent) if parent else self._translate(entry):
                    if not isinstance(what, Write | Errand):
                        yield Recorded(str(entry.get("timestamp", "")), what)

    def _subagent(self, entry: Json) -> Iterator[Recorded]:
        match entry:
            case {
                "toolUseResult": {"agentId": str(agent)},
                "message": {"content": [{"tool_use_id": str(call)}]},
            } if AGENT_ID.fullmatch(agent) and agent not in self._seen:
                self._seen.add(agent)
                own = self._transcript.with_suffix("") / "subagents" / f"agent-{agent}.jsonl"
                if not own.is_file():
                    self._losses.subagents += 1
                # One that was forked begins with its parent's entries.
                new = (e for e in files.entries(own, '"uuid"') if e.get("uuid") not in self._seen)
                yield from self._replayed(new, call)

    def _steps(self, entry: Json, parent: str) -> list[Output]:
        match entry:
            case {"type": "assistant"}:
                return self._content.said(entry["message"]["content"], parent)
            case {"type": "user", "message": {"content": list(blocks)}}:
                return self._content.tools_answered(blocks, entry.get("toolUseResult"))
        return []

    def _translate(self, entry: Json) -> list[Told]:
        key = entry["uuid"]
        match entry:
            case {"isCompactSummary": True}:
                self._compacted, whole = True, "\n\n".join(texts_of(entry))
                found = SUMMARY.search(whole)
                return [*replaying.compaction(key, found[1] if found else whole)]
            case {"isApiErrorMessage": True, "message": {"content": [{"text": str(cause)}]}}:
                return [replaying.failed(key, plain(cause))]
            case {"type": "assistant", "message": {"content": blocks, "model": "<synthetic>"}}:
                return [] if blocks[0]["text"] == NO_ANSWER else [*self._content.printed(blocks)]
            case {"type": "assistant", "message": {"content": blocks}}:
                self._compacted = False
                asked = [each for block in blocks for each in self._asked(block)]
                return [*self._without_output(), *self._steps(entry, ""), *asked]
            case {"isMeta": True}:
                return []
        notes = [each for text in texts_of(entry) for each in self._note(key, text)]
        return [*self._steps(entry, ""), *self._answers(entry), *notes, *self._said(entry)]

    def _said(self, entry: Json) -> list[Told]:
        text, blocks = typed(entry), blocks_of(entry)
        images = tuple(filter(None, map(image_of, blocks)))
        self._losses.attachments += sum("source" in block for block in blocks) - len(images)
        if not (text or images) or (self._compacted and text.startswith("/compact")):
            return []
        earlier, self._compacted = self._without_output(), False
        if text.startswith("<bash-input>"):
            self._command = _inside("bash-input", text)
            return [*earlier]
        # Only a message that began a turn is a place to go back to.
        return [*earlier, Prompt(entry["uuid"] if entry["type"] == "user" else "", text, images)]

    def _note(self, key: str, text: str) -> list[Told]:
        """Claude's own words, in the user's name."""
        if text.startswith("<bash-std") and self._command is not None:
            # Older versions give a failed command's output twice.
            streams = dict.fromkeys(_inside(f"bash-{name}", text) for name in ("stdout", "stderr"))
            command, self._command = self._command, None
            return [UsersCommand(command, _unescaped("\n".join(filter(None, streams))))]
        if text.startswith("<local-command-std") and not self._compacted:
            printed = _inside("local-command-stdout", text) or _inside("local-command-stderr", text)
            return [*self._content.printed([{"text": printed}])]
        if text.startswith("<task-notification>") and (summary := _inside("summary", text)):
            return [Notice(key, plain(summary))]
        return [replaying.stopped(key)] if text.startswith("[Request interrupted") else []

    def _without_output(self) -> list[UsersCommand]:
        command, self._command = self._command, None
        return [UsersCommand(command, "")] if command else []

    def _asked(self, block: Json) -> list[Told]:
        """The card of a question or a plan could no longer be answered, so it becomes a text."""
        match block:
            case {"name": name, "input": {"questions": list(questions)}} if name == QUESTION_TOOL:
                return [replaying.questions(block["id"], questions)]
            case {"name": name, "input": given} if name == PLAN_TOOL:
                self._plans.add(block["id"])
                plan = str(given.get("plan", ""))
                return [TextFinished(block["id"], "assistant", plan)] if plan else []
        return []

    def _answers(self, entry: Json) -> list[Told]:
        match entry.get("toolUseResult"), blocks_of(entry):
            case {"questions": list(), "answers": dict(answers)}, _:
                return [Prompt("", "\n".join(map(str, answers.values())))] if answers else []
            case _, [{"tool_use_id": str(call)} as result] if call in self._plans:
                if not result.get("is_error"):
                    return [Notice(call, _("The plan was approved."))]
                note = str(result.get("content")).partition("the user said:\n")[2].strip()
                declined = Notice(call, _("The plan was not approved."))
                return [declined, Prompt("", note)] if note else [declined]
        return []


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def _unescaped(output: str) -> str:
    """Only newer versions escape it, and then it has no bracket left."""
    if "<" in output or ">" in output:
        return output
    return re.sub("&(lt|gt|amp);", lambda found: html.unescape(found[0]), output)
