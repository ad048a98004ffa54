"""OpenAI's Responses API, which Codex calls, as the scripted model speaks it.

Codex offers most of its models few tools directly. They call the rest from JavaScript, which they
give to the tool `exec`, and so does this one.
"""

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

# What Codex says in the user's name, such as <environment_context>.
ADDITION = re.compile(r"\s*(<[\w ]+[ >]|</image>|# AGENTS\.md)")
COMPACTION_PROMPT = "CONTEXT CHECKPOINT COMPACTION"
STILL_RUNNING = re.compile(r"Script running with cell ID (\S+)")


def side_answer(path: str, body: dict[str, Any]) -> None:
    return None


def read_request(body: dict[str, Any]) -> Request:
    user_texts: list[str] = []
    tool_results: list[ToolResult] = []
    for item in body["input"]:
        if item["type"].endswith("_call_output"):
            if not _running_script(item):
                output = "".join(_texts(item["output"]))
                tool_results.append(ToolResult(output, output.startswith("Script failed")))
        elif item.get("role") == "user":
            said = [text for text in _texts(item["content"]) if not ADDITION.match(text)]
            user_texts += said
            tool_results = [] if said else tool_results
    return Request(body["model"], user_texts, tool_results, body)


def direct_tools(request: Request) -> set[tuple[str, str]]:
    """The namespace and the name of each tool that the model can call without a script."""
    lists = [request.body, *request.body["input"]]
    offered = [tool for each in lists for tool in each.get("tools", ())]
    found = set()
    for entry in offered:
        grouped = entry["type"] == "namespace" and entry["name"] != "functions"
        for tool in entry.get("tools", [entry]):
            found.add((entry["name"] if grouped else "", tool.get("name", tool["type"])))
    return found


def aside(request: Request) -> Block | None:
    if cell := _running_script(request.body["input"][-1]):
        return ToolUse("wait", {"cell_id": cell})
    return Text("The conversation so far.") if COMPACTION_PROMPT in request.last_user_text else None


def error_body(error: HttpError) -> dict[str, Any]:
    is_limit = "x-codex-primary-reset-at" in error.headers
    kind = "usage_limit_reached" if is_limit else "scripted_error"
    return {"error": {"type": kind, "message": error.message}}


def stream(request: Request, blocks: Sequence[Block]) -> Iterator[bytes | Pause]:
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield _event("created", response=response)
    for block in blocks:
        if isinstance(block, ToolUse):
            yield _event("output_item.done", item=_call(_as_offered(block, request)))
        else:
            yield from _stream_text(block)
    if any(isinstance(block, CutOff) for block in blocks):
        details = {"incomplete_details": {"reason": "max_output_tokens"}}
        yield _event("incomplete", response=response | details)
        return
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield _event("completed", response={**response, "usage": usage})


def _running_script(item: dict[str, Any]) -> str:
    found = STILL_RUNNING.match("".join(_texts(item.get("output", ""))))
    return found[1] if found else ""


def _as_offered(use: ToolUse, request: Request) -> ToolUse:
    direct = direct_tools(request)
    if (use.namespace, use.name) in direct or ("", "exec") not in direct:
        return use
    name = "__".join(filter(None, [use.namespace, use.name]))
    call = f"await tools.{name}({json.dumps(use.arguments)})"
    return ToolUse("exec", f"const result = {call};\ntext(result?.output ?? result);")


def _call(use: ToolUse) -> dict[str, str]:
    call = {"call_id": f"call_{uuid.uuid4().hex}", "name": use.name}
    if use.namespace:
        call["namespace"] = use.namespace
    if isinstance(use.arguments, str):
        return {**call, "type": "custom_tool_call", "input": use.arguments}
    return {**call, "type": "function_call", "arguments": json.dumps(use.arguments)}


def _stream_text(block: Text) -> Iterator[bytes | Pause]:
    if isinstance(block, Thinking):
        item = {"type": "reasoning", "id": f"rs_{uuid.uuid4().hex}"}
        field, part = "summary", "summary_text"
        delta, place = "reasoning_summary_text.delta", {"summary_index": 0}
    else:
        item = {"type": "message", "role": "assistant", "id": f"msg_{uuid.uuid4().hex}"}
        field, part = "content", "output_text"
        delta, place = "output_text.delta", {}
    yield _event("output_item.added", item={**item, field: []})
    for chunk in block.chunks:
        if isinstance(chunk, Pause):
            yield chunk
        else:
            yield _event(delta, item_id=item["id"], delta=chunk, **place)
            time.sleep(block.delay)
    text = "".join(chunk for chunk in block.chunks if isinstance(chunk, str))
    yield _event("output_item.done", item={**item, field: [{"type": part, "text": text}]})


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    return [content] if isinstance(content, str) else [p["text"] for p in content if "text" in p]


def _event(name: str, **fields: object) -> bytes:
    name = f"response.{name}"
    return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode()
