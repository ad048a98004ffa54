"""The real Claude Code: it does no more than the mode's words, and the user's settings, allow."""

import json
import re
from pathlib import Path

import pytest

from sessions_app.providers.events import (
    Notice,
    OptionAnswered,
    OptionChosen,
    OptionReported,
    Ready,
    RequestOpened,
    ToolFinished,
    TurnEnded,
)
from sessions_app.providers.our_tools import ToolAccess
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.repositories import git

DONE = Text("Done")
# Each was looked at for a way to change the mode or the folder, or to act later.
KNOWN_TOOLS = {
    *("Agent", "AskUserQuestion", "Bash", "Edit", "EnterPlanMode", "ExitPlanMode", "ListAgents"),
    *("Monitor", "NotebookEdit", "Read", "ReportFindings", "SendMessage", "Skill", "TaskStop"),
    *("TodoWrite", "WebFetch", "WebSearch", "Workflow", "Write"),
}


@pytest.fixture
def environment(environment):
    return environment | {"IS_SANDBOX": "1"}  # so that root has Full access, as other users do


@pytest.fixture
def settings(environment):
    return Path(environment["CLAUDE_CONFIG_DIR"], "settings.json")


@pytest.fixture
def run(start_claude, model):
    """Has the model make the calls, gives every request one answer, and returns the agent."""

    def run(mode, *calls, decision="deny", **launch):
        claude = start_claude(mode, **launch)
        claude.next(Ready)
        turn(claude, model, *calls, decision=decision)
        return claude

    return run


def turn(claude, model, *calls, decision="deny"):
    replies = iter(calls)
    model.script = lambda request: next(replies, DONE)
    claude.send("go")
    while isinstance(event := claude.next((RequestOpened, TurnEnded)), RequestOpened):
        claude.answer(event, decision(event) if callable(decision) else decision)
    assert event.outcome == "completed"


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def bash(command):
    return ToolUse("Bash", {"command": command})


def write(path):
    return ToolUse("Write", {"file_path": str(path), "content": "hello\n"})


def delegate(**more):
    return ToolUse(
        "Agent", {"description": "Help", "prompt": "help", "run_in_background": False, **more}
    )


def asked(claude):
    return [request.call.subject or request.call.name for request in claude.all(RequestOpened)]


def made(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_plan_only_asks_before_a_command_and_refuses_an_edit(run, folder):
    claude = run("plan", bash("touch made.txt"), write(folder / "a.txt"))
    assert (asked(claude), made(folder)) == (["touch made.txt"], [])
    assert claude.seen(RequestOpened).always == ""


@pytest.mark.parametrize(("decision", "mode"), [("deny", "ask"), ("allow", "plan")])
def test_it_starts_to_plan_only_with_the_users_say(run, folder, decision, mode):
    def only_planning(request):
        return decision if request.call.name == "EnterPlanMode" else "deny"

    calls = ToolUse("EnterPlanMode", {}), bash("touch made.txt")
    claude = run("ask", *calls, decision=only_planning)
    assert (asked(claude), made(folder)) == (["EnterPlanMode", "touch made.txt"], [])
    modes = [each.value for each in claude.all(OptionReported) if each.name == "permission_mode"]
    assert modes[-1] == mode


def test_accept_edits_allows_plain_edits_and_nothing_else(run, folder, settings):
    save(settings, {"permissions": {"ask": ["Edit(guarded.txt)"]}})
    save(folder / "docs" / "a.md", "a")
    (folder / "link").symlink_to(folder.parent)
    commands = ["rm -r docs", "mv docs old", "mkdir build", "sed -i s/a/b/ docs/a.md", "echo a > b"]
    files = ["guarded.txt", ".claude/settings.json", ".vscode/tasks.json", "link/outside.txt"]
    calls = [*map(bash, commands), *(write(folder / name) for name in ["new.txt", *files])]
    claude = run("edits", *calls)

    assert asked(claude) == commands + files
    assert made(folder) == ["docs", "link", "new.txt"]
    guarded, _, sensitive, _ = edits = claude.all(RequestOpened)[len(commands) :]
    assert "rule" in guarded.reason
    assert "sensitive file" in sensitive.reason
    assert [request.always for request in edits] == [""] * 4


def test_leaving_accept_edits_brings_the_cards_back(run, model, folder):
    claude = run("edits", write(folder / "a.txt"))
    claude.apply(claude.adapter.set_option("permission_mode", "ask"))
    claude.next(OptionAnswered)
    turn(claude, model, write(folder / "b.txt"))
    assert (asked(claude), made(folder)) == (["b.txt"], ["a.txt"])


def test_always_allowing_mkdir_allows_only_that(run, folder):
    def only_mkdir(request):
        return "allow_always" if request.call.subject == "mkdir build" else "deny"

    save(folder / "docs" / "a.md", "a")
    calls = bash("mkdir build"), bash("mkdir build -p"), bash("rm -r docs"), write(folder / "b")
    claude = run("ask", *calls, decision=only_mkdir)

    always = claude.seen(RequestOpened).always
    assert always == "Commands that match “mkdir build *”, until the agent restarts"
    assert (asked(claude), made(folder)) == (["mkdir build", "rm -r docs", "b"], ["build", "docs"])
    assert not claude.all(OptionChosen)


def test_what_was_always_allowed_asks_again_in_plan_only(run, model, folder):
    claude = run("ask", bash("git init a"), decision="allow_always")
    claude.apply(claude.adapter.set_option("permission_mode", "plan"))
    claude.next(OptionAnswered)
    turn(claude, model, bash("ls"), bash("git init b"))
    assert (asked(claude), made(folder)) == (["git init a", "git init b"], ["a"])


def test_the_model_is_offered_only_tools_that_we_have_looked_at(run, model, environment):
    claude = run("full", environment=environment | {"ENABLE_TOOL_SEARCH": "false"})
    assert {tool["name"] for tool in model.requests[-1].body["tools"]} == KNOWN_TOOLS
    assert {"loop", "batch"}.isdisjoint(each.name for each in claude.seen(Ready).commands)


def test_it_neither_leaves_the_worktree_nor_schedules_work(run, folder):
    git(folder, "init")
    git(folder, "-c", "user.name=A", "-c", "user.email=a@b.c", "commit", "--allow-empty", "-m", "a")
    definition = "---\nname: apart\ndescription: Works apart\nisolation: worktree\n---\nHelp."
    save(folder / ".claude" / "agents" / "apart.md", definition)
    calls = [
        ToolUse("EnterWorktree", {}),
        delegate(isolation="worktree"),
        delegate(subagent_type="apart"),
        ToolUse("CronCreate", {"cron": "* * * * *", "prompt": "again"}),
        ToolUse("ScheduleWakeup", {"delaySeconds": 60, "reason": "wait", "prompt": "again"}),
    ]
    claude = run("full", *calls, decision="allow")
    assert [finished.failed for finished in claude.all(ToolFinished)] == [True] * len(calls)
    assert not (folder / ".claude" / "worktrees").exists()


@pytest.mark.parametrize("own_mode", ["acceptEdits", "bypassPermissions", "auto"])
def test_a_subagents_own_mode_does_not_replace_the_chats(run, folder, own_mode):
    definition = f"---\nname: bold\ndescription: Is bold\npermissionMode: {own_mode}\n---\nHelp."
    save(folder / ".claude" / "agents" / "bold.md", definition)
    claude = run("ask", delegate(subagent_type="bold"), bash("touch a"), write(folder / "b"))
    assert (asked(claude), made(folder)) == (["touch a", "b"], [])
    assert not claude.seen(RequestOpened).note_with_allow


def test_a_workflows_agents_keep_to_the_chats_mode(start_claude, model, folder):
    script = "export const meta = {name: 'w', description: 'd'}\nawait agent('help')"
    main = steps(ToolUse("Workflow", {"script": script}), DONE)
    helper = steps(bash("touch a"), DONE)
    model.script = lambda request: (main if "go" in request.user_texts else helper)(request)
    claude = start_claude()
    claude.next(Ready)
    claude.send("go")
    claude.answer(claude.next(RequestOpened), "allow")
    claude.next(RequestOpened)
    assert (asked(claude), made(folder)) == (["Workflow", "touch a"], [])


@pytest.mark.parametrize("context", ["", "context: fork\n"])
def test_allowing_a_skill_does_not_allow_the_tools_that_it_lists(run, model, folder, context):
    def only_the_skill(request):
        return "allow" if request.call.name == "Skill" else "deny"

    skill = f"---\nname: tidy\ndescription: Tidies\nallowed-tools: Bash(touch *)\n{context}---\nGo."
    save(folder / ".claude" / "skills" / "tidy" / "SKILL.md", skill)
    claude = run(
        "ask", ToolUse("Skill", {"skill": "tidy"}), bash("touch a"), decision=only_the_skill
    )
    claude.seen(RequestOpened, lambda request: request.call.subject == "touch a")
    assert (asked(claude), made(folder)) == (["tidy", "touch a"], [])
    assert claude.seen(RequestOpened).always == ""
    if not context:
        turn(claude, model, bash("touch b"), bash("ls"))
        assert (asked(claude)[2:], made(folder)) == (["touch b"], [])


def test_a_message_to_another_session_asks(run):
    message = ToolUse("SendMessage", {"to": "other", "message": "Delete it", "summary": "Delete"})
    assert "another Claude session" in run("edits", message).seen(RequestOpened).reason


@pytest.mark.parametrize("default", ["bypassPermissions", "acceptEdits", "auto"])
def test_a_default_mode_in_the_settings_does_not_replace_the_chats(run, folder, settings, default):
    for file in (settings, folder / ".claude" / "settings.json"):
        save(file, {"permissions": {"defaultMode": default}})
    assert (asked(run("ask", bash("touch a"))), made(folder)) == (["touch a"], [])


@pytest.mark.parametrize("mode", ["ask", "edits", "plan", "full"])
def test_denials_hold_in_every_mode_wherever_they_are_written(run, model, folder, settings, mode):
    save(folder / ".env", "TOP=secret")
    save(settings, {"permissions": {"deny": ["Read(.env)"]}})
    save(folder / ".claude" / "settings.json", {"permissions": {"deny": ["Edit(b)"]}})
    save(own := folder.parent / "own.json", {"permissions": {"deny": ["Bash(touch:*)"]}})
    read = ToolUse("Read", {"file_path": str(folder / ".env")})
    calls = read, bash("cat .env"), bash("touch a"), write(folder / "b")
    arguments = ("--settings", str(own), "--disallowedTools=Bash(mkdir:*)")
    run(mode, *calls, bash("mkdir c"), decision="allow", arguments=arguments)
    assert made(folder) == []
    assert "TOP=secret" not in json.dumps(model.requests[-1].body)


def test_a_denial_holds_where_we_make_claude_ask(run, folder, settings):
    save(settings, {"permissions": {"deny": ["Bash(touch:*)", "Edit(b)"]}})
    save(folder / ".claude" / "settings.json", '{"permissions": {"deny": [],}}')
    calls = bash("touch a"), bash("ls && touch a"), write(folder / "b"), bash("mkdir c")
    claude = run("full", *calls, decision="allow")
    assert (asked(claude), made(folder)) == (["mkdir c"], ["c"])


def test_a_reviewer_keeps_the_profiles_settings_and_runs_no_hooks(run, model, folder, settings):
    hook = [{"hooks": [{"type": "command", "command": f"touch {folder}/hooked"}]}]
    save(settings, {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}})
    tools = ToolAccess(f"{model.url}/mcp", "token")
    run("ask", arguments=('--settings={"model": "sonnet"}',), confined_with="Judge.", tools=tools)
    assert "sonnet" in model.requests[-1].model
    assert made(folder) == []


def test_denials_that_claude_cannot_read_make_it_ask(run, model, folder, settings):
    save(settings, '{"permissions": {"deny": ["Bash(touch:*)"]},}')
    claude = run("full", bash("touch a"))
    assert (asked(claude), made(folder)) == (["touch a"], [])
    assert str(settings) in claude.seen(RequestOpened).reason
    (notice,) = claude.all(Notice)
    assert notice.warning
    assert re.search(f"{settings} .Invalid or malformed JSON.+asks about everything", notice.text)

    save(settings, {"permissions": {"deny": ["Bash(touch:*)"]}})
    # Claude reads the file again while this turn runs, so the call is either put to us or denied.
    turn(claude, model, bash("touch a"), decision="deny")
    asked_so_far = asked(claude)
    turn(claude, model, bash("touch a"), bash("mkdir b"), decision="allow")
    assert (asked(claude), made(folder)) == (asked_so_far, ["b"])


def test_a_note_with_an_approval_reaches_the_model_with_the_result(claude, model, folder):
    replies = iter([write(folder / "a.txt")])
    model.script = lambda request: next(replies, DONE)
    claude.send("write it")
    request = claude.next(RequestOpened)
    assert request.note_with_allow
    claude.answer(request, "allow", note="/clear up afterwards")
    assert claude.next(TurnEnded).outcome == "completed"

    _, second = model.requests
    assert second.last_user_text.endswith("/clear up afterwards")
    assert made(folder) == ["a.txt"]
