"""The Anthropic Messages API as the scripted model speaks it."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from tests.support.model_api.model_script import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Block,
    CutOff,
    HttpError,
    Pause,
    Request,
    Text,
    Thinking,
    ToolResult,
    ToolUse,
)

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# What Claude Code puts among the user's words, and how it wraps those sent in mid-turn.
ADDITIONS = re.compile(
    r"<system-reminder>.*?</system-reminder>|\[Request interrupted by user[^]]*]", re.DOTALL
)
STEERING = re.compile(r"new message while you were working:\n(.*?)\n\nThis is how", re.DOTALL)
COMPACTION_PROMPT = "Your task is to create a detailed summary"


def side_answer(path: str, body: dict[str, Any]) -> dict[str, Any] | HttpError | None:
    """The answer to a request that is no step of a conversation; None for one that is."""
    if path == "/v1/messages/count_tokens":
        return {"input_tokens": INPUT_TOKENS}
    if path != "/v1/messages":
        return HttpError(404, f"No such endpoint: {path}")
    if body.get("stream"):
        return None
    # Claude Code tries a model name that it does not know with one unstreamed request.
    if not body["model"].startswith("claude-"):
        return HttpError(404, f"model: {body['model']}")
    return _message(body["model"], [{"type": "text", "text": "ok"}], "end_turn")


def read_request(body: dict[str, Any]) -> Request:
    user_texts: list[str] = []
    tool_results: list[ToolResult] = []
    for message in body["messages"]:
        for block in _blocks(message["content"]):
            text = block.get("text", "")
            if block["type"] == "tool_result":
                output = "".join(part.get("text", "") for part in _blocks(block.get("content", "")))
                tool_results.append(ToolResult(output, block.get("is_error", False)))
            elif steering := STEERING.findall(text):
                user_texts += steering
            elif message["role"] == "user" and (said := ADDITIONS.sub("", text).strip()):
                user_texts.append(said)
                tool_results = []
    return Request(body["model"], user_texts, tool_results, body)


def aside(request: Request) -> Text | None:
    """The reply to a streamed request that the script is not to see."""
    if COMPACTION_PROMPT in request.last_user_text:
        return Text("<summary>The conversation so far.</summary>")
    return None


def error_body(error: HttpError) -> dict[str, Any]:
    kind = ERROR_TYPES.get(error.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": error.message}}


def stream(request: Request, blocks: Sequence[Block]) -> Iterator[bytes | Pause]:
    yield _event("message_start", message=_message(request.model, [], None))
    for index, block in enumerate(blocks):
        yield from _stream_block(index, block)
        yield _event("content_block_stop", index=index)
    calls_tools = any(isinstance(block, ToolUse) for block in blocks)
    reason = "tool_use" if calls_tools else "end_turn"
    reason = "max_tokens" if any(isinstance(block, CutOff) for block in blocks) else reason
    yield _event(
        "message_delta",
        delta={"stop_reason": reason, "stop_sequence": None},
        usage={"output_tokens": OUTPUT_TOKENS},
    )
    yield _event("message_stop")


def _stream_block(index: int, block: Block) -> Iterator[bytes | Pause]:
    def start(**content: object) -> bytes:
        return _event("content_block_start", index=index, content_block=content)

    def delta(**change: object) -> bytes:
        return _event("content_block_delta", index=index, delta=change)

    if isinstance(block, ToolUse):
        yield start(type="tool_use", id=f"toolu_{uuid.uuid4().hex}", name=block.name, input={})
        yield delta(type="input_json_delta", partial_json=json.dumps(block.arguments))
        return
    kind = "thinking" if isinstance(block, Thinking) else "text"
    yield start(type=kind, **{kind: ""})
    for chunk in block.chunks:
        if isinstance(chunk, Pause):
            yield chunk
        else:
            yield delta(type=f"{kind}_delta", **{kind: chunk})
            time.sleep(block.delay)
    if kind == "thinking":
        yield delta(type="signature_delta", signature="scripted")


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _message(model: str, content: list[dict[str, str]], stop_reason: str | None) -> dict[str, Any]:
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": 1,
        },
    }


def _event(name: str, **fields: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode()
