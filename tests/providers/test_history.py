"""Transcripts of shapes that a short run of the real CLIs does not give."""

import json
from pathlib import Path

from sessions_app.providers.claude import history as claude
from sessions_app.providers.codex import history as codex
from tests.support.repositories import write_files


def said(history, home, path, entries):
    write_files(home, {path: "\n".join(map(json.dumps, entries))})
    return [each.what.text for each in history.read("id", {"HOME": str(home)}, Path("/shop"))]


def entry(name, parent, kind, content, **more):
    message = {"content": [{"type": "text", "text": content}]}
    return {"type": kind, "uuid": name, "parentUuid": parent, "message": message, **more}


def test_claude_leaves_out_what_was_rewound_or_never_typed(tmp_path):
    command = "<command-name>/review</command-name>\n<command-args>12</command-args>"
    entries = [
        entry("a", None, "user", "first\0"),
        entry("b", "a", "assistant", "answer"),
        entry("c", "b", "user", "rewound"),
        entry("d", "c", "assistant", "its answer"),
        entry("e", "b", "user", command),
        entry("f", "e", "user", "The command's own prompt", isMeta=True),
        entry("g", "f", "user", "<local-command-stdout>ok</local-command-stdout>"),
        entry("h", None, "user", "A subagent's prompt", isSidechain=True),
        {"uuid": "i", "subtype": "compact_boundary", "logicalParentUuid": "g"},
        entry("j", "i", "user", "A summary", isCompactSummary=True),
        {"uuid": "k", "parentUuid": "j", "type": "assistant", "message": {"content": [{}]}},
    ]
    texts = said(claude, tmp_path, ".claude/projects/p/id.jsonl", entries)
    assert texts == ["first\ufffd", "answer", "/review 12", "Compacted the conversation."]


def test_codex_reads_the_format_of_older_versions(tmp_path):
    events = [
        ("user_message", "message"),
        ("agent_reasoning", "text"),
        ("agent_message", "message"),
    ]
    entries = [
        {"type": "event_msg", "payload": {"type": kind, name: kind}} for kind, name in events
    ]
    texts = said(codex, tmp_path, ".codex/sessions/2025/01/01/rollout-x-id.jsonl", entries)
    assert texts == [kind for kind, _name in events]
