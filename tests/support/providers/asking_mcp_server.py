"""An MCP server whose one tool puts its arguments to the user, and returns the answer."""

import json
import sys


def say(**frame):
    print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)


frames = map(json.loads, sys.stdin)
for frame in frames:
    match frame.get("method"):
        case "initialize":
            version, about = frame["params"]["protocolVersion"], {"name": "shop", "version": "1"}
            result = {
                "protocolVersion": version,
                "capabilities": {"tools": {}},
                "serverInfo": about,
            }
        case "tools/list":
            result = {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}
        case "tools/call":
            say(id="asked", method="elicitation/create", params=frame["params"]["arguments"])
            answer = next(each for each in frames if each.get("id") == "asked")
            result = {"content": [{"type": "text", "text": json.dumps(answer)}]}
        case _:
            result = {}
    if "id" in frame:
        say(id=frame["id"], result=result)
