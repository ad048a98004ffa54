"""OpenAI's Chat Completions API, which ACP agents call, as the scripted model speaks it."""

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
    HttpError,
    Pause,
    Request,
    Text,
    Thinking,
    ToolResult,
    ToolUse,
)

ADDITIONS = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


def side_answer(path: str, body: dict[str, Any]) -> HttpError | None:
    return None if body.get("stream") else HttpError(400, "The scripted model only streams.")


def read_request(body: dict[str, Any]) -> Request:
    user_texts: list[str] = []
    tool_results: list[ToolResult] = []
    for message in body["messages"]:
        texts = _texts(message.get("content") or "")
        said = [rest for text in texts if (rest := ADDITIONS.sub("", text).strip())]
        if message["role"] == "tool":
            tool_results.append(ToolResult("".join(texts), failed=False))
        elif message["role"] == "user" and said:
            user_texts += said
            tool_results = []
    return Request(body["model"], user_texts, tool_results, body)


def aside(request: Request) -> Text | None:
    """A request without tools asks for a title or a summary."""
    return None if request.body.get("tools") else Text("The conversation so far.")


def error_body(error: HttpError) -> dict[str, Any]:
    return {"error": {"type": "scripted_error", "message": error.message}}


def stream(request: Request, blocks: Sequence[Block]) -> Iterator[bytes | Pause]:
    head = {"id": f"chat_{uuid.uuid4().hex}", "model": request.model, "created": 1}

    def event(delta: dict[str, Any], finish_reason: str | None = None, **fields: object) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return f"data: {json.dumps({**head, 'choices': choices, **fields})}\n\n".encode()

    calls = 0
    for block in blocks:
        if isinstance(block, ToolUse):
            function = {"name": block.name, "arguments": json.dumps(block.arguments)}
            call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            yield event({"tool_calls": [{"index": calls, **call}]})
            calls += 1
            continue
        field = "reasoning_content" if isinstance(block, Thinking) else "content"
        for chunk in block.chunks:
            if isinstance(chunk, Pause):
                yield chunk
            else:
                yield event({field: chunk})
                time.sleep(block.delay)
    usage = {
        "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield event({}, "tool_calls" if calls else "stop", usage=usage)
    yield b"data: [DONE]\n\n"


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    return [content] if isinstance(content, str) else [p["text"] for p in content if "text" in p]
