"""An ACP agent that Orca has never heard of. It answers with all that it was told, and its key."""

import json
import os
import sys
import uuid
from pathlib import Path

SESSIONS = Path.home() / ".small"


def write(**frame):
    print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    session = params.get("sessionId") or uuid.uuid4().hex
    file = SESSIONS / session
    if method == "session/new":
        SESSIONS.mkdir(parents=True, exist_ok=True)
        file.write_text(os.environ["SMALL_KEY"])
    told = file.read_text()
    if method == "session/prompt":
        file.write_text(told := f"{told} {params['prompt'][0]['text']}")
        write(id="own", method="fs/write_text_file", params={"path": sys.argv[1], "content": ""})
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": told}}
        write(method="session/update", params={"sessionId": session, "update": update})
        return {"stopReason": "end_turn"}
    return {"sessionId": session}


for line in sys.stdin:
    asked = json.loads(line)
    if "id" in asked and "method" in asked:
        try:
            write(id=asked["id"], result=answer(asked["method"], asked["params"]))
        except FileNotFoundError:
            write(id=asked["id"], error={"code": -32002, "message": "No such session."})
