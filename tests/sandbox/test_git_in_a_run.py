"""When a worker carries commits between a real agent's sandbox and the repository."""

import threading
from pathlib import Path

import pytest

from sessions_app.actions.chats import rewinding
from sessions_app.actions.worktrees import operations
from sessions_app.git.sandboxed.sandbox_git import SandboxGit
from sessions_app.models import HostJob
from sessions_app.queries.hosts import HostCall
from sessions_app.runtime.provider.carrying import Carrying
from sessions_app.runtime.sandbox.git import GitWatch
from tests.runtime.interference import wait_for_sweeps
from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import commit, git

pytestmark = pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])


def committing(name):
    return f"echo new > {name} && git add {name} && git commit -qm {name}"


def subjects(folder):
    return git(folder, "log", "--format=%s").splitlines()


def test_commits_cross_at_each_moment_that_counts(agent_host, agent, model, monkeypatch):
    chat, folder = agent_host.new_chat(permission_mode="sandbox"), agent_host.folder
    with monkeypatch.context() as unwatched:
        unwatched.setattr(GitWatch, "look_at", lambda *_: None)

        # After a tool, while the turn goes on.
        model.script = steps(agent.run(committing("first")), Text(pause := Pause(), "Done"))
        chat.send("commit")
        wait_until(lambda: subjects(folder)[0] == "first", "the commit")
        pause.release()
        assert agent_host.finish(chat) == "completed"

        # Before a message, and before the turn's end is stored.
        commit(folder, {"mine": "1"}, "the user's")
        reached, resume, exchange = threading.Event(), threading.Event(), SandboxGit.exchange

        def slow_at_rest(self, **how):
            if how.get("at_rest"):
                reached.set()
                resume.wait()
            return exchange(self, **how)

        unwatched.setattr(SandboxGit, "exchange", slow_at_rest)
        unwatched.setattr(Carrying, "tool_finished", lambda _: None)
        aside = f"git checkout -qb aside && {committing('second')}"
        model.script = steps(agent.run(aside), Text("Done"))
        chat.send("commit on another branch")
        try:
            wait_until(reached.is_set, "the turn's end")
            wait_for_sweeps(1)
            assert chat.shown["status"] == "working"
        finally:
            resume.set()
        assert agent_host.finish(chat) == "completed"
        assert subjects(folder)[:3] == ["second", "the user's", "first"]
        assert "committed on “aside”" in chat.texts("status")[-1]

        # Before a job: this commit is made once the turn is over.
        later = f"(until [ -e go ]; do sleep 0.05; done; {committing('third')}; rm go"
        later += f"; until [ -e again ]; do sleep 0.05; done; {committing('fourth')})"
        model.script = steps(agent.run(f"{later} >/dev/null 2>&1 &"), Text("Done"))
        assert agent_host.finish(chat, "commit later") == "completed"
        (folder / "go").touch()
        wait_until(lambda: not (folder / "go").exists(), "the third commit")
        (folder / "mine").write_text("2")
        asking = (agent_host.worker_host.requester, chat.row.worktree_id, "work", "Orca's", None)
        operations.commit(*asking)
        wait_until(HostJob.objects.filter(kind="commit", state="done").exists, "the job")
        assert subjects(folder)[:2] == ["Orca's", "third"]
        model.script = steps(agent.run("git log -1 --format=%s"), Text("Done"))
        assert agent_host.finish(chat, "look") == "completed"
        assert "Orca's" in chat.items("tool")[-1].data["output"]

    # With nothing to tell of it.
    (folder / "again").touch()
    wait_until(lambda: subjects(folder)[:2] == ["fourth", "Orca's"], "the watch")


def test_a_rewind_takes_back_the_agents_commits_alone(agent_host, agent, model, monkeypatch):
    # This worker takes no calls from the web process.
    monkeypatch.setattr(HostCall, "ask", lambda call, host, *given: call._function(*given))
    chat, folder = agent_host.new_chat(permission_mode="sandbox"), agent_host.folder
    base = commit(Path(agent_host.worker_host.repository.path), {"theirs": "1"}, "the base's")
    work = f"{committing('first')} && git rebase -q {base} && {committing('second')}"
    model.script = steps(agent.run(work), Text("Done"))
    assert agent_host.finish(chat, "commit") == "completed"
    assert subjects(folder)[:3] == ["second", "first", "the base's"]
    wait_until(chat.row.messages.exclude(tree_after="").exists, "the snapshot")

    job = rewinding.rewind(agent_host.worker_host.requester, chat.messages[0].id, "files")
    wait_until(HostJob.objects.filter(id=job["id"], state="done").exists, "the rewind")
    assert git(folder, "rev-parse", "HEAD") == base
    assert {"first", "second", "theirs"} & {each.name for each in folder.iterdir()} == {"theirs"}


def test_the_next_worker_brings_out_what_a_killed_one_left(agent_host, agent, model):
    host, folder = agent_host.worker_host, agent_host.folder
    host._runtimes[0].stop()
    doomed, chat = host.start_worker_process(), agent_host.new_chat(permission_mode="sandbox")
    # On another branch, from which nothing comes out while the turn lasts.
    aside = f"git checkout -qb aside && {committing('left')} && touch done && sleep 600"
    model.script = steps(agent.run(aside), Text("Done"))
    chat.send("commit")
    wait_until((folder / "done").exists, "the commit")
    doomed.kill()
    doomed.wait()
    assert "left" not in subjects(folder)

    host.start_worker()
    wait_until(lambda: subjects(folder)[0] == "left", "the commit to come out")
    chat.wait_for(status="error")
