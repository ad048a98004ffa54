"""On macOS, looking up the machine's own name can take 35 seconds."""

from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until

# Every Python process of the product loads this as it starts.
WATCHER = """
import ipaddress, os, sys

def note(line):
    with open(os.path.join(os.path.dirname(__file__), "noted"), "a") as noted:
        print(line, file=noted)

def watch(event, asked):
    if event in ("socket.gethostbyaddr", "socket.getnameinfo"):
        note(f"{event}{asked} in {sys.argv}")
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        try:
            ipaddress.ip_address(asked[0])
        except ValueError:
            note(f"{event}{asked} in {sys.argv}")

sys.addaudithook(watch)
note("watching")
"""


def test_neither_a_start_nor_a_first_task_looks_up_a_name(tmp_path):
    for name in ("project", "watcher"):
        (tmp_path / name).mkdir()
    (tmp_path / "watcher/sitecustomize.py").write_text(WATCHER)
    with ScriptedModel() as model:
        environment = claude_settings(tmp_path, model) | {"PYTHONPATH": str(tmp_path / "watcher")}
        with Product(tmp_path, environment) as product:
            api = product.api
            repository = api.post("/repos", json={"path": str(tmp_path / "project")}).json()
            place = {"worktree": repository["worktrees"][0]["id"], "agent": "claude"}
            chat = api.post("/chats", json=place).json()["id"]
            api.post(f"/chats/{chat}/messages", json={"text": "/task Greet"}).raise_for_status()
            wait_until(lambda: model.requests, "the task's first prompt")
            assert "mcp__orca__" in str(model.requests[0].body)
    noted = (tmp_path / "watcher/noted").read_text().splitlines()
    assert set(noted) == {"watching"}
    assert len(noted) >= 3  # serve, the web process and the worker
