"""Everything that the pinned Codex can send is either shown or ignored on purpose."""

import json
import logging
import subprocess

import pytest

from sessions_app.providers.codex.notices import IGNORED
from sessions_app.providers.events import Notice, ToolStarted
from tests.providers.test_codex_translation import started
from tests.support.providers.agents import CODEX_PROGRAM, bare_environment

HOOK = {"eventName": "preToolUse", "sourcePath": "/h.json", "status": "failed"}
SPENDING = {"primary": {"usedPercent": 100}, "credits": {"hasCredits": True}}
NOTICES = {
    "warning": ({"message": "Careful"}, "Careful"),
    "guardianWarning": ({"message": "Careful"}, "Careful"),
    "configWarning": ({"summary": "Bad rules.", "details": "Line 3"}, "Bad rules. Line 3"),
    "deprecationNotice": ({"summary": "Old key.", "details": None}, "Old key."),
    "error": ({"willRetry": True, "error": {"message": "Reconnecting"}}, "Reconnecting"),
    "hook/completed": (
        {"run": HOOK | {"entries": [{"kind": "error", "text": "exit 1"}]}},
        "The preToolUse hook in /h.json failed. exit 1",
    ),
    "mcpServer/startupStatus/updated": ({"name": "shop", "error": "No shop"}, "No shop"),
    "model/rerouted": ({"fromModel": "a", "toModel": "b"}, "b is answering in place of a"),
    "model/verification": ({"verifications": ["trustedAccessForCyber"]}, "verify"),
    "model/safetyBuffering/updated": ({"showBufferingUi": True}, "may take longer"),
    "modelProvider/authRecoveryStarted": ({"message": "Signing in"}, "Signing in"),
    "modelProvider/authRecoveryCompleted": ({"message": "Signed in"}, "Signed in"),
    "account/gatewayOAuth/changed": ({"authUrl": "https://a.test"}, "https://a.test"),
    "account/rateLimits/updated": ({"rateLimits": SPENDING}, "spends your credits"),
    "thread/goal/updated": ({"goal": {"status": "active", "objective": "Ship"}}, "(active): Ship"),
}
# What a conversation is made of.
OF_A_TURN = {
    *("turn/started", "turn/completed", "turn/plan/updated", "thread/tokenUsage/updated"),
    *("item/started", "item/completed", "item/agentMessage/delta", "serverRequest/resolved"),
    *("item/reasoning/summaryTextDelta", "item/reasoning/summaryPartAdded"),
    *("item/reasoning/textDelta", "item/commandExecution/outputDelta"),
}
SERVED = {
    *("item/commandExecution/requestApproval", "item/fileChange/requestApproval"),
    *("item/permissions/requestApproval", "item/tool/requestUserInput"),
    "mcpServer/elicitation/request",
}
COMMON_ITEMS = {
    *("userMessage", "agentMessage", "reasoning", "plan", "commandExecution", "fileChange"),
    *("mcpToolCall", "subAgentActivity", "contextCompaction"),
}
# Codex sends these only to a client that offers the service, or that speaks its first protocol.
REFUSED = {
    *("item/tool/call", "account/chatgptAuthTokens/refresh", "attestation/generate"),
    *("currentTime/read", "applyPatchApproval", "execCommandApproval"),
}
RARE_ITEMS = {
    "hookPrompt": {"fragments": [{"text": "Run the tests"}]},
    "dynamicToolCall": {"tool": "look"},
    "collabAgentToolCall": {"tool": "spawnAgent", "prompt": "Count"},
    "webSearch": {"query": "herons"},
    "imageView": {"path": "/work/a.png"},
    "imageGeneration": {"revisedPrompt": "A heron"},
    "sleep": {"durationMs": 1500},
}
# These follow requests that we never make.
IGNORED_ITEMS = {"functionCallOutput", "enteredReviewMode", "exitedReviewMode"}


@pytest.fixture
def wire():
    return started()[0]


def test_the_pinned_version_sends_nothing_that_we_have_not_decided_on(tmp_path):
    command = [CODEX_PROGRAM, "app-server", "generate-json-schema", "--experimental", "--out", "."]
    subprocess.run(command, cwd=tmp_path, env=bare_environment(tmp_path), check=True)
    told, asked = (
        json.loads((tmp_path / f"Server{name}.json").read_text())
        for name in ("Notification", "Request")
    )

    def kinds(schema, field):
        return {each["properties"][field]["enum"][0] for each in schema["oneOf"]}

    assert kinds(told, "method") == NOTICES.keys() | OF_A_TURN | IGNORED
    assert kinds(asked, "method") == SERVED | REFUSED
    items = kinds(told["definitions"]["ThreadItem"], "type")
    assert items == COMMON_ITEMS | RARE_ITEMS.keys() | IGNORED_ITEMS


@pytest.mark.parametrize("thread", ["t", "a subagent's"])
@pytest.mark.parametrize("method", NOTICES)
def test_news_is_shown(wire, method, thread):
    params, words = NOTICES[method]
    [notice] = wire.notify(method, threadId=thread, **params)
    assert words in notice.text


@pytest.mark.parametrize("kind", RARE_ITEMS)
def test_a_rare_item_is_shown(wire, kind):
    item = {"type": kind, "id": "1", **RARE_ITEMS[kind]}
    assert isinstance(wire.notify("item/completed", item=item)[0], Notice | ToolStarted)


def test_only_what_is_unknown_is_logged(wire, caplog):
    caplog.set_level(logging.INFO)
    assert not any(wire.notify(method) for method in [*IGNORED, "thread/new"])
    assert caplog.messages == ["Skipped an unknown thread/new frame"]
