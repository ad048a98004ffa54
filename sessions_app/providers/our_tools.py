"""The tools that Orca itself offers an agent, over MCP."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sessions_app.providers.events import ToolCall

SERVER = "orca"
# As Claude, Codex and OpenCode, and then Gemini and Qwen, name a server's tool.
_NAME = re.compile(rf"(?:mcp__{SERVER}__|{SERVER}[ _])(\w+)|(\w+) \({SERVER} MCP Server\).*", re.S)


@dataclass(frozen=True)
class ToolAccess:
    url: str
    token: str = field(repr=False)


def recognised(call: ToolCall) -> ToolCall:
    """One of ours reads the same whichever agent made it. Any other is left as it is."""
    if call.kind == "other" and (found := _NAME.fullmatch(call.name)):
        return replace(call, name=found[1] or found[2], kind="orca", subject="")
    return call


def is_titled_as_ours(title: str) -> bool:
    return bool((found := _NAME.fullmatch(title)) and found[2])


def past_proxies(environment: Mapping[str, str]) -> dict[str, str]:
    """A proxy of the user's could not reach our loopback port, and must not see the token."""
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    hosts = "*" if exempt == "*" else ",".join(filter(None, [exempt, "127.0.0.1"]))
    return {**environment, "no_proxy": hosts, "NO_PROXY": hosts}
