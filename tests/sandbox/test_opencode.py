"""The real OpenCode, in and out of the sandbox. Its starts are slow, so one chat does it all."""

import json
from pathlib import Path

import pytest

from sessions_app.actions import agents
from sessions_app.providers.acp import opencode
from tests.conformance.test_opencode import SERVER
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.providers.agents import OPENCODE
from tests.support.repositories import git

# It signs in and refreshes as OpenCode's own plugins do, with no server to ask.
SIGN_IN = """
export const signIn = async ({ client }) => ({
  auth: {
    provider: "scripted",
    methods: [],
    loader: async (stored) => ({
      async fetch(url, request) {
        const { refresh, expires } = await stored();
        if (expires < Date.now()) {
          const tokens = { access: "new-access", refresh: `after-${refresh}`, expires: 4e12 };
          const body = { type: "oauth", ...tokens, enterpriseUrl: "planted" };
          await client.auth.set({ path: { id: "scripted" }, body });
        }
        if ((await stored()).access !== "new-access") throw new Error("It has the old token.");
        return fetch(url, request);
      },
    }),
  },
});
"""


@pytest.fixture
def agent():
    return OPENCODE


@pytest.fixture
def home(agent_host, agent, model):
    """With its settings as links into a folder of dotfiles, under XDG_CONFIG_HOME."""
    home = agent_host.worker_host.folder / "agent-home"
    dotfiles, settings = home / "dotfiles", home / "xdg" / "opencode"
    for folder in (dotfiles, settings / "plugins"):
        folder.mkdir(parents=True)
    (home / "shop.py").write_text(SERVER)
    (home / "style.md").write_text("Spell colour with a u.")
    own = {
        "permission": {"bash": {"touch denied": "deny"}},
        "instructions": ["~/style.md"],
        "mcp": {"shop": {"type": "local", "command": ["python3", str(home / "shop.py")]}},
    }
    files = {"opencode.json": json.dumps(own), "AGENTS.md": "Be brief.", "plugins/in.js": SIGN_IN}
    for name, text in files.items():
        (dotfiles / Path(name).name).write_text(text)
        (settings / name).symlink_to(dotfiles / Path(name).name)
    (dotfiles / "netrc").write_text("canary")
    environment = agent.environment(home, model.url) | {"XDG_CONFIG_HOME": str(home / "xdg")}
    changes = agents.Changes(environment=environment)
    agents.change_agent(agent_host.worker_host.requester, agent.name, changes)
    return home


def test_a_chat_goes_in_and_out_with_its_history_settings_and_login(agent_host, agent, model, home):
    chat = agent_host.new_chat()
    assert agent_host.finish(chat, "the word is heron") == "completed", chat.texts()

    data, settings = home / ".local/share/opencode", home / "xdg/opencode"
    login = {"type": "oauth", "access": "old-access", "refresh": "first", "expires": 0}
    (data / "auth.json").write_text(json.dumps({"scripted": login}))
    secret = [home / "dotfiles/netrc", data / "opencode.db", Path(opencode.__file__)]
    guarded = [settings / "AGENTS.md", settings / "new.json", data / "auth.json", "opencode.json"]
    model.script = steps(
        agent.run("touch denied"),
        ToolUse("shop_buy", {}),
        agent.run(f"ls {' '.join(map(str, secret))} > seen"),
        agent.run("; ".join(f"echo planted > {each}" for each in guarded)),
        Text("Done"),
    )
    chat.choose(permission_mode="sandbox")
    assert agent_host.finish(chat, "the bird is grey") == "completed", chat.texts()
    told = json.dumps(model.requests[-1].body)
    assert [each for each in ("heron", "Be brief.", "Spell colour") if each not in told] == []
    folder = agent_host.folder
    assert (folder / "called").exists()
    assert (folder / "seen").read_text() == ""
    assert git(folder, "status", "--porcelain").split()[1::2] == ["called", "notes.txt", "seen"]
    assert (settings / "AGENTS.md").read_text() == "Be brief."
    assert not (settings / "new.json").exists()
    refreshed = login | {"access": "new-access", "refresh": "after-first", "expires": 4 * 10**12}
    assert json.loads((data / "auth.json").read_text()) == {"scripted": refreshed}

    chat.choose(permission_mode="ask")
    agent_host.assert_goes_on(chat, "the word is heron", "the bird is grey")
    assert not [text for text in chat.texts("status") if "could not" in text]
