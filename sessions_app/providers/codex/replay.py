"""A thread of Codex's, as the prompts and events that a chat would have had.

Codex can list a thread's turns itself, but without the commands of a rollout from before its
paginated history, and without the images. So this goes by what was sent to the model, and takes an
item in place of a call wherever Codex has recorded one, since an item says more.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sessions_app.providers import files, replaying
from sessions_app.providers.codex import recorded_calls as calls
from sessions_app.providers.codex import tools
from sessions_app.providers.codex.home import rollouts
from sessions_app.providers.codex.rollout import Thread
from sessions_app.providers.contract import Environment, Json, Prompt, Recorded, UsersCommand
from sessions_app.providers.events import (
    Event,
    Image,
    Notice,
    TextFinished,
    ToolFinished,
    ToolStarted,
)
from sessions_app.providers.rpc import text

USERS_COMMAND = re.compile(
    r"<user_shell_command>\n<command>\n(.*?)\n</command>\n<result>\n(.*)\n</result>", re.DOTALL
)
BEFORE_SUMMARY = re.compile(r"\AAnother language model started .*\n")
Told = Event | Prompt | UsersCommand


class Replay:
    def __init__(self, thread: Thread, environment: Environment, folder: Path) -> None:
        self._thread, self._environment, self._folder = thread, environment, folder
        self._has_items = thread.about.get("history_mode") == "paginated"
        self._losses = replaying.Losses(has_gaps=thread.lacks_beginning)
        self._threads = {text(thread.about.get("id"))}  # that were replayed
        self._turn = ""  # until its first prompt, which alone is a place to go back to
        self._images: tuple[Image, ...] = ()  # of the prompt that comes next
        self._running: dict[str, str] = {}  # the names of calls that have no item, by their id
        self._viewing = ""  # the last call, if it asked for an image
        self._scripts: dict[str, ToolStarted] = {}  # held back, as their calls may have items

    def __iter__(self) -> Iterator[Recorded]:
        yield from self._replayed(first=0)
        yield from self._losses.told()

    def _replayed(self, first: int) -> Iterator[Recorded]:
        for place, entry in enumerate(self._thread.in_use()):
            with self._losses.counting():
                if entry.get("ordinal", first) >= first:
                    key = f"{self._thread.about.get('id')}-{place}"
                    for what in self._translate(entry, key):
                        yield Recorded(str(entry.get("timestamp", "")), what)
                    yield from self._subagent(entry)
        yield from (Recorded("", each) for each in self._unfinished_scripts())

    def _subagent(self, entry: Json) -> Iterator[Recorded]:
        match entry.get("payload"):
            case {"item": {"id": str(call), "agent_thread_id": str(child)}}:
                pass
            case {"type": "function_call_output", "call_id": str(call), "output": str(told)} if (
                told.startswith('{"agent_id":')
            ):
                child = json.loads(told)["agent_id"]
            case _:
                return
        if child in self._threads:
            return
        self._threads.add(child)
        found = rollouts(self._environment, child, archived_too=True)
        thread = Thread(files.latest(found), self._environment) if found else None
        # An agent in a sandbox could have named any thread of the user's.
        if not thread or _parent_of(thread) not in self._parents():
            self._losses.subagents += 1
            return
        replay = Replay(thread, self._environment, self._folder)
        replay._losses, replay._threads = self._losses, self._threads
        for each in replay._replayed(thread.about.get("subagent_history_start_ordinal") or 0):
            match each.what:
                case ToolStarted(parent="") | TextFinished(parent="") as step:
                    yield replace(each, what=replace(step, parent=call))
                case ToolStarted() | TextFinished() | ToolFinished():
                    yield each

    def _parents(self) -> list[object]:
        return [*self._thread.ids, self._thread.about.get("forked_from_id") or ""]

    def _translate(self, entry: Json, key: str) -> list[Told]:
        match entry:
            case {"type": "compacted", "payload": payload}:
                summary = BEFORE_SUMMARY.sub("", text(payload.get("message")))
                return [*replaying.compaction(key, summary)]
            case {"type": "response_item", "payload": payload}:
                return self._sent(payload, key)
            case {"type": "event_msg", "payload": payload}:
                return self._event(payload, key)
        return []

    def _event(self, event: Json, key: str) -> list[Told]:
        match event:
            case {"type": "task_started"}:
                self._turn, self._viewing = text(event.get("turn_id")), ""
                return self._unfinished_scripts()
            case {"type": "turn_aborted"}:
                return [*self._unfinished_scripts(), replaying.stopped(key)]
            case {"type": "task_complete", "error": {"message": str(cause)}}:
                return [replaying.failed(key, cause)]
            case {"type": "item_completed", "item": item}:
                return self._item(item, key) if self._has_items or item["type"] == "Plan" else []
        return [] if self._has_items else self._item(item_of_older(event), key)

    def _item(self, item: Json, key: str) -> list[Told]:
        match item:
            case {"type": "UserMessage"}:
                return self._prompt(words_of(item), item)
            case {"type": "AgentMessage"}:
                words = "".join(part["text"] for part in item["content"])
                return [TextFinished(key, "assistant", words)] if words.strip() else []
            case {"type": "Reasoning", "summary_text": [_, *_] as parts}:
                return [TextFinished(key, "reasoning", "\n\n".join(parts))]
            case {"type": "Plan"}:
                return [TextFinished(key, "assistant", item["text"])]
            case {"type": "HookPrompt", "fragments": list(parts)}:
                return [Notice(key, " ".join(part["text"] for part in parts))]
            case {"source": "user_shell"}:
                return []
        live = calls.as_live(item)
        call = tools.describe_call(live, self._folder)
        # The answer to a call for an image has the image, and the item does not.
        if not call or self._running.get(live["id"]) == "view_image":
            return []
        self._running.pop(live["id"], None)
        if self._has_items:
            self._scripts.clear()
        return [ToolStarted(live["id"], call), tools.describe_result(live)]

    def _prompt(self, words: str, item: Json) -> list[Told]:
        images, self._images = self._images, ()
        if self._viewing and not words:  # how older versions answered that call
            return [ToolFinished(self._viewing, "", images=images)]
        attached = sum("image" in p["type"] or "audio" in p["type"] for p in item["content"])
        self._losses.attachments += max(attached - len(images), 0)
        turn, self._turn = self._turn, ""
        return [Prompt(turn, words, images)]

    def _sent(self, sent: Json, key: str) -> list[Told]:
        key = text(sent.get("call_id")) or key
        match sent:
            case {"role": "user", "content": list(parts)}:
                self._images = calls.images_in(parts) or self._images
                if found := USERS_COMMAND.match(text(parts[0].get("text")) if parts else ""):
                    ended = calls.describe_output(key, found[2])
                    return [UsersCommand(found[1], ended.output, ended.exit_code or 0)]
            case {"role": "assistant"}:
                self._viewing = ""
            case {"type": "web_search_call"} if self._has_items:
                pass
            case {"type": str(kind)} if kind.endswith("_call"):
                return self._called(sent, key)
            case {"type": str(kind)} if kind.endswith("_output"):
                return self._answered(sent.get("output") or "", key)
        return []

    def _called(self, call: Json, key: str) -> list[Told]:
        name = self._running[key] = text(call.get("name"))
        self._viewing = key if name == "view_image" else ""
        if name == "request_user_input":
            asked = calls.arguments_of(call)["questions"]
            if any(question.get("isSecret") for question in asked):
                del self._running[key]  # so that the answers are not shown
            return [replaying.questions(key, asked)]
        started = ToolStarted(key, calls.describe_call(call, self._folder))
        if name in calls.SCRIPT_TOOLS and not call.get("namespace"):
            self._scripts[key] = started
            del self._running[key]
            return []
        # The API itself answers a call that has no id.
        return [started] if call.get("call_id") else [started, ToolFinished(key, "")]

    def _answered(self, told: str | list[Json], key: str) -> list[Told]:
        finished = calls.describe_output(key, told)
        if script := self._scripts.pop(key, None):
            return [script, finished]
        name = self._running.pop(key, None)
        if name != "request_user_input":
            return [] if name is None else [finished]
        if not finished.output.startswith('{"answers":'):
            return []
        answers = json.loads(finished.output)["answers"].values()
        words = "\n".join(", ".join(each["answers"]) for each in answers)
        return [Prompt("", words)] if words.strip() else []

    def _unfinished_scripts(self) -> list[Told]:
        scripts, self._scripts = self._scripts, {}
        return [*scripts.values()]


def item_of_older(event: Json) -> Json:
    """Older versions record each kind of text as an event of its own."""
    match event:
        case {"type": "user_message", "message": str(words)}:
            return {"type": "UserMessage", "content": [{"type": "text", "text": words}]}
        case {"type": "agent_message", "message": str(words)}:
            return {"type": "AgentMessage", "content": [{"text": words}]}
        case {"type": "agent_reasoning", "text": str(words)}:
            return {"type": "Reasoning", "summary_text": [words]}
        case {"type": "patch_apply_end", "call_id": str(call), "changes": dict(), "success": True}:
            return event | {"type": "FileChange", "id": call}
    return {"type": "None"}


def words_of(message: Json) -> str:
    return "\n\n".join(part["text"] for part in message["content"] if "text" in part)


def _parent_of(thread: Thread) -> str | None:
    match thread.about.get("source"):
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}} if parent:
            return parent
    return None
