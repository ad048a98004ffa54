"""The user's own settings of Codex, under each of our modes."""

import sys
from pathlib import Path

import pytest

from tests.support.model_api.model_script import ToolUse
from tests.support.providers.agents import CODEX, patch
from tests.support.providers.codex import allow_everything, configure, home, sandboxed, warnings

MINE = 'default_permissions = "mine"'
MODES = ["ask", "full", "plan", "edits"]


@pytest.fixture
def agent():
    return CODEX


def in_every_mode(agent_host):
    chat = agent_host.new_chat()
    for mode in MODES:
        chat.choose(permission_mode=mode)
        yield mode, chat


def both_ways(command):
    quiet = f"exec 2>/dev/null; {command}; echo ran"
    return sandboxed(quiet), CODEX.run(quiet)


def reach(model):
    return f": </dev/tcp/127.0.0.1/{model.server_port} && echo online"


def test_denials_hold_in_every_mode_whatever_is_allowed(agent_host):
    secrets = [
        agent_host.folder / ".env",
        agent_host.folder / "a.pem",
        agent_host.repository / ".env",
    ]
    secrets += [agent_host.folder / "key", home(agent_host).parent / "token"]
    for path in secrets:
        path.write_text("hunter2\n")
    profiles = f"""
        [permissions.base]
        extends = ":workspace"
        filesystem = {{"~/token" = "deny", "{agent_host.repository}/key" = "deny"}}
        [permissions.mine]
        extends = "base"
        filesystem.":workspace_roots" = {{".env" = "deny", "*.pem" = "deny"}}
    """
    in_root = set(Path("/").iterdir())
    configure(agent_host, MINE, profiles, 'prefix_rule(pattern=["mkdir"], decision="forbidden")')
    for mode, chat in in_every_mode(agent_host):
        told, _ = allow_everything(
            agent_host,
            chat,
            *both_ways(f"cat {' '.join(map(str, secrets))}; touch {mode}"),
            CODEX.run("mkdir forbidden"),
            patch("*** Add File: .env", "+changed"),
        )
        assert told[0].endswith("ran\n")
        assert "hunter2" not in str(told), mode
        assert (agent_host.folder / mode).exists() == (mode != "plan")
        assert not (agent_host.folder / "forbidden").exists()
        assert secrets[0].read_text() == "hunter2\n"
    assert set(Path("/").iterdir()) == in_root  # a user other than root could make nothing there
    assert chat.texts("status")[0].startswith("Your Codex settings hold in every mode: ")
    assert ".env is denied" in chat.texts("status")[0]


def test_a_denial_holds_in_a_chat_that_began_without_it(agent_host):
    chat, read = agent_host.new_chat(permission_mode="full"), both_ways("cat notes.txt")
    assert "three" in str(allow_everything(agent_host, chat, *read)[0])
    agent_host.configure()  # which ends an idle provider
    chat.wait_until_at_rest()
    profile = (
        f'[permissions.mine]\nextends = ":workspace"\nfilesystem."{agent_host.notes}" = "deny"'
    )
    configure(agent_host, MINE, profile)
    told, _ = allow_everything(agent_host, chat, *read)
    assert [text.rpartition("Output:\n")[2] for text in told] == ["ran\n", "ran\n"]
    assert "trusted" not in (home(agent_host) / "config.toml").read_text()


def test_a_read_only_folder_stays_so_and_the_rest_can_be_committed(agent_host):
    (agent_host.folder / "docs").mkdir()
    profile = (
        '[permissions.mine]\nextends = ":workspace"\nfilesystem.":workspace_roots".docs = "read"'
    )
    configure(agent_host, MINE, profile)
    for mode, chat in in_every_mode(agent_host):
        told, asked = allow_everything(
            agent_host,
            chat,
            sandboxed(f"exec 2>/dev/null; touch docs/a {mode}; git add {mode} && echo added"),
            CODEX.run("touch docs/b"),
            patch("*** Add File: docs/d", "+1"),
        )
        assert list((agent_host.folder / "docs").iterdir()) == [], mode
        assert ("added" in told[0]) == (mode != "plan")
        assert bool(asked) == (mode in ("ask", "edits"))


def test_a_profile_that_lists_what_can_be_read_hides_the_rest(agent_host):
    (agent_host.repository / "private").write_text("hunter2\n")
    places = (
        f'":minimal" = "read", "{CODEX.program.parents[1]}" = "read", ":workspace_roots" = "write"'
    )
    configure(agent_host, MINE, f"[permissions.mine]\nfilesystem = {{{places}}}")
    for mode, chat in in_every_mode(agent_host):
        command = f"cat notes.txt {agent_host.repository}/private; touch {mode}"
        told, _ = allow_everything(agent_host, chat, *both_ways(command))
        assert ("three" in told[0], "hunter2" in str(told)) == (True, False), mode
        assert (agent_host.folder / mode).exists() == (mode != "plan")


@pytest.mark.parametrize("setting", ["network_access = false", "exclude_tmpdir_env_var = true"])
def test_what_the_workspace_settings_withhold_is_withheld_in_every_mode(agent_host, model, setting):
    configure(agent_host, tables=f"[sandbox_workspace_write]\n{setting}")
    attempt = reach(model) if "network" in setting else "touch $TMPDIR/made && echo online"
    for mode, chat in in_every_mode(agent_host):
        told, _ = allow_everything(agent_host, chat, *both_ways(f"touch {mode}; {attempt}"))
        assert "online\n" not in str("".join(told)), mode
        assert (agent_host.folder / mode).exists() == (mode != "plan")


def test_what_the_workspace_settings_grant_is_granted_when_accepting_edits(agent_host, model):
    shared = agent_host.worker_host.folder
    settings = f'network_access = true\nwritable_roots = ["{shared}"]'
    configure(agent_host, tables=f"[sandbox_workspace_write]\n{settings}")
    for mode, chat in in_every_mode(agent_host):
        command, _ = both_ways(f"touch {shared}/{mode} {mode}; {reach(model)}")
        [told], asked = allow_everything(agent_host, chat, command)
        granted = mode in ("edits", "full")
        assert ("online" in told, (shared / mode).exists(), asked) == (granted, granted, [])
        assert (agent_host.folder / mode).exists() == (mode == "full")


def test_full_access_asks_only_where_a_rule_of_the_users_says_so(agent_host):
    rules = 'prefix_rule(pattern=["ln"], decision="prompt", justification="Links mislead")\n'
    configure(agent_host, rules=rules + 'prefix_rule(pattern=["cp"], decision="prompt")')
    calls = [sandboxed("rm -rf notes.txt"), CODEX.run("ln -s a b"), sandboxed("cp a c")]
    _, asked = allow_everything(agent_host, agent_host.new_chat(permission_mode="full"), *calls)
    assert [(each["subject"], each["always"]) for each in asked] == [
        ("ln -s a b", ""),
        ("cp a c", ""),
    ]
    assert "Links mislead" in asked[0]["reason"]
    assert not agent_host.notes.exists()


@pytest.mark.parametrize("trusted", [False, True])
def test_a_repositorys_own_settings_apply_only_if_the_user_trusts_it(agent_host, model, trusted):
    for folder in (agent_host.folder, agent_host.repository):
        (folder / ".codex").mkdir()
        (folder / ".codex" / "config.toml").write_text('model_reasoning_summary = "detailed"')
    configure(
        agent_host,
        tables=f'[projects."{agent_host.repository}"]\ntrust_level = "trusted"' * trusted,
    )
    before = (home(agent_host) / "config.toml").read_text()
    chat = agent_host.new_chat(permission_mode="full")
    agent_host.finish(chat, "hello")

    assert (home(agent_host) / "config.toml").read_text() == before
    assert model.requests[0].body["reasoning"].get("summary") == ("detailed" if trusted else None)
    assert ["until the project is trusted" in each for each in warnings(chat)] == [True] * (
        not trusted
    )


def test_rules_that_do_not_parse_are_a_warning(agent_host, chat):
    configure(agent_host, rules='prefix_rule(pattern=["rm"], decision="forbidden"')
    chat.send("hello")
    agent_host.finish(chat)
    assert "default.rules" in " ".join(chat.texts("status", "error"))


def test_a_servers_form_and_sign_in_link_are_declined_with_a_warning(agent_host):
    server = Path(__file__).parents[1] / "support" / "providers" / "asking_mcp_server.py"
    configure(
        agent_host, tables=f'[mcp_servers.shop]\ncommand = "{sys.executable}"\nargs = ["{server}"]'
    )
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    form = {"message": "Who are you?", "requestedSchema": schema}
    link = {
        "mode": "url",
        "message": "Sign in.",
        "url": "https://shop.test/in",
        "elicitationId": "1",
    }
    chat = agent_host.new_chat(permission_mode="full")
    told, asked = allow_everything(
        agent_host, chat, *(ToolUse("ask", e, "mcp__shop") for e in (form, link))
    )
    assert (["decline" in each for each in told], asked) == ([True, True], [])
    about_form, about_link = warnings(chat)
    assert ("Who are you?" in about_form, link["url"] in about_link) == (True, True)
