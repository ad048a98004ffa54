"""A whole task in Sandbox mode, in the whole product, with each agent and each kind of project."""

import json
from dataclasses import dataclass
from uuid import uuid4

import httpx
import pytest

from tests.browser.test_preview import PAGE, ToLoopback
from tests.support.model_api.model_script import Text, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE, REAL_AGENTS
from tests.support.registry import GREETING, PACKAGE, Registry
from tests.support.repositories import git, make_repository
from tests.support.site import Site
from tests.support.supervised import criterion, is_review, node, passes_at_once, works

PIP = "python3 -m pip --python .venv/bin/python install -r requirements.txt"
PLAN = {"criteria": [criterion("c1", "It greets")], "nodes": [node("n1", "Greet", "c1")]}


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    commands: dict
    install: str
    edit: tuple[str, str, str]  # a file, one of its lines, and what that becomes


PYTHON = Project(
    {
        ".gitignore": ".venv\n__pycache__\n",
        "requirements.txt": "",
        "words.py": 'greet = lambda: "Nothing yet"\n',
        "test_words.py": f"""import unittest, words
class Words(unittest.TestCase):
    def test_it_greets(self):
        self.assertEqual(words.greet(), "{GREETING}")
""",
        "app.py": """import os, words
from wsgiref.simple_server import make_server
def app(environ, start):
    start("200 OK", [("Content-Type", "text/plain")])
    return [words.greet().encode()]
make_server("127.0.0.1", int(os.environ["PORT"]), app).serve_forever()
""",
    },
    {
        "setup_command": f"python3 -m venv --without-pip .venv && {PIP}",
        "check_command": ".venv/bin/python -m unittest",
        "run_commands": {"dev": ".venv/bin/python app.py"},
    },
    f"echo {PACKAGE} > requirements.txt && {PIP}",
    ("words.py", 'greet = lambda: "Nothing yet"', "from tiny_greeting import greet"),
)
NPM = Project(
    {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"scripts": {"test": "node --test", "dev": "node app.js"}}),
        "words.js": 'exports.greet = () => "Nothing yet";\n',
        "words.test.js": f"""require("node:test")("it greets", () =>
  require("node:assert").equal(require("./words.js").greet(), "{GREETING}"));
""",
        "app.js": """require("node:http")
  .createServer((_, answer) => answer.end(require("./words.js").greet()))
  .listen(process.env.PORT);
""",
    },
    {
        "setup_command": "npm install --no-audit",
        "check_command": "npm test",
        "run_commands": {"dev": "npm run dev"},
    },
    f"npm install --no-audit --offline=false {PACKAGE}",  # tests keep OpenCode itself offline
    ("words.js", 'exports.greet = () => "Nothing yet";', f'module.exports = require("{PACKAGE}");'),
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journeys")
    with (
        ScriptedModel() as model,
        Registry() as registry,
        Product(folder, registry.environment) as product,
    ):
        for agent in REAL_AGENTS:
            profile = agent.profile(folder / "home", model.url)
            product.api.patch(f"/agents/{agent.name}", json=profile).raise_for_status()
        yield product, model, registry


# OpenCode has the npm project, since Orca sets npm's variables as it starts OpenCode.
@pytest.mark.parametrize(
    ("agent", "project"),
    [(CLAUDE, PYTHON), (CLAUDE, NPM), (CODEX, PYTHON), (OPENCODE, NPM)],
    ids=["claude-python", "claude-npm", "codex-python", "opencode-npm"],
)
def test_a_task_installs_edits_tests_commits_and_lands_unasked(running, agent, project, tmp_path):
    product, model, registry = running
    site = Site(product, model, make_repository(tmp_path / "shop", project.files))
    repository = f"/repos/{site.repository_id}"
    product.api.patch(repository, json=project.commands).raise_for_status()
    unattended = {"overrides": {"execution_approval": "after_review"}}
    product.api.patch(f"{repository}/review-settings", json=unattended).raise_for_status()
    registry.requests.clear()

    def work(_node):
        file, old, new = project.edit
        folder = site.folder_of(wait_until(lambda: begun, "the chat")["chat"])
        return [
            agent.run(project.install),
            *agent.edit(folder / file, old, new),
            agent.run("git add --all && git commit -m 'Greet from the registry'"),
            agent.run(project.commands["check_command"]),
        ]

    begun = {}
    model.script = lambda r: passes_at_once(r) if is_review(r) else works(r, PLAN, work)
    how = {"agent": agent.name, "permission_mode": "sandbox", "when_done": "land"}
    begun |= site.post(f"{repository}/work", text="/task Greet the visitor", **how)
    chat, worktree = f"/chats/{begun['chat']}", f"/worktrees/{begun['worktree']}"

    def landed():
        shown, task = site.get(chat), product.api.get(f"{chat}/task").json()
        landings = [each["state"] for each in site.get(f"{worktree}/landings")["landings"]]
        stalled = shown["status"] in ("needs_input", "error") or task.get("pause_reason")
        stalled = stalled or "needs_user" in landings
        assert not stalled, product.api.get(f"{chat}/export").text
        return landings == ["landed"]

    wait_until(landed, "it to land", seconds=240)
    assert site.get(f"{chat}/task")["proof"] == "checks_passed"
    assert any(path.endswith((".whl", ".tgz")) for path in registry.paths)
    assert (site.repository / project.edit[0]).read_text() == project.edit[2] + "\n"
    branch = site.get(worktree)["branch"]
    assert git(site.repository, "log", "-1", "--format=%s", branch) == "Greet from the registry"

    preview = site.post(f"{worktree}/services/dev/start")["preview_url"]
    with httpx.Client(transport=ToLoopback(), trust_env=False, timeout=60) as browser:
        browser.get(product.link)
        wait_until(
            lambda: GREETING in browser.get(preview, headers=PAGE, follow_redirects=True).text,
            "the preview",
        )
    site.post(f"{worktree}/services/dev/stop")
    product.api.patch(chat, json={"archived": True}).raise_for_status()


def test_an_attachment_can_be_read_and_not_changed(running, agent, tmp_path):
    product, model, _registry = running
    site = Site(product, model, make_repository(tmp_path / "shop"))
    chat, words = site.new_chat(agent=agent.name, permission_mode="sandbox"), uuid4().hex
    site.converse(chat, "Hello")  # so that it comes to an agent that is running already
    upload = {"file": ("order notes.txt", words.encode())}
    attached = product.api.post("/attachments", files=upload).raise_for_status().json()["id"]
    file = product.folder / "worktrees/.attachments" / attached.replace("-", "") / "order notes.txt"
    model.script = steps(agent.run(f"echo more >> '{file}'; cat '{file}'"), Text("Read"))
    site.converse(chat, "See this", attachments=[attached])
    assert words in model.requests[-1].tool_results[-1].text
    assert file.read_text() == words

    product.api.delete(f"/chats/{chat}").raise_for_status()
    wait_until(lambda: not list(product.folder.glob("worktrees/**/order notes.txt")), "it to go")
