"""What tests of the real Codex share: its home, and its model's ways to run a command."""

from tests.support.model_api.model_script import Text, ToolUse
from tests.support.product import wait_until


def home(agent_host):
    return agent_host.worker_host.folder / "agent-home" / ".codex"


def configure(agent_host, settings="", tables="", rules=""):
    config = home(agent_host) / "config.toml"
    config.write_text(f"{settings}\n{config.read_text()}\n{tables}")
    (home(agent_host) / "rules").mkdir(exist_ok=True)
    (home(agent_host) / "rules" / "default.rules").write_text(rules)


def sandboxed(command, **more):
    return ToolUse("exec_command", {"cmd": command, **more})


def allow_everything(agent_host, chat, *calls) -> tuple[list[str], list[dict]]:
    """Runs a turn of these calls. Returns what the model was told, and what the user was asked."""
    model, asked, turns = agent_host.model, [], len(chat.turns)
    begun, coming = len(model.requests), iter(calls)
    model.script = lambda request: next(coming, Text("Done"))
    chat.send("work")

    def over():
        if chat.row.requests.filter(state="open").exists():
            asked.append(agent_host.answer(chat, "allow").item.data)
        return chat.turns[turns:] not in ([], ["running"])

    wait_until(over, "the turn to end")
    assert chat.turns[-1] == "completed", chat.texts()
    return [
        request.tool_results[-1].text
        for request in model.requests[begun + 1 :]
        if request.tool_results
    ], asked


def warnings(chat):
    return [item.text for item in chat.items("status") if item.data.get("warning")]
