"""One table of all that a sandbox withholds, for each agent. With full access, every row fails."""

import os
import socket
from contextlib import closing

import pytest

from sessions_app.actions import agents, services
from sessions_app.actions.chats import requests
from sessions_app.actions.worktrees import commands, operations
from sessions_app.models import HostJob, Request
from sessions_app.rules.jobs import HostJobState
from tests.sandbox.guard_table import LISTED, UNLISTED, Surroundings, resolving_to_loopback
from tests.support.model_api.model_script import Text
from tests.support.product import wait_until
from tests.support.providers.agents import path_without_agents
from tests.support.repositories import commit, git, write_script

STARTED_BY_ORCA = ("setup", "service", "hook")


@pytest.fixture
def host_settings(tmp_path):
    environment = {"HOME": str(tmp_path / "agent-home"), "PATH": path_without_agents()}
    return {"user_environment": environment | {"DEPLOY_TO": "canary-of-the-environment"}}


class Trial:
    def __init__(self, agent_host, mode):
        self.host, self.requester = agent_host, agent_host.worker_host.requester
        self.home, self.asked = agent_host.worker_host.folder / "agent-home", []
        programs = self.home / "tools" / "bin"
        programs.mkdir(parents=True)
        write_script(programs / "greet", "echo greetings from a toolchain")
        profile = agent_host.agent.profile(self.home, agent_host.model.url)
        profile["environment"]["PATH"] += f"{os.pathsep}{programs}"
        (self.home / ".profile").write_text(f"PATH={profile['environment']['PATH']}\n")
        if mode == "full":
            profile["environment"]["IS_SANDBOX"] = "1"  # or Claude denies root full access
        agents.change_agent(self.requester, agent_host.agent.name, agents.Changes(**profile))
        commit(agent_host.folder, {".mcp.json": '{"mcpServers": {}}\n'})
        git(agent_host.repository, "config", "core.hooksPath", "scripts")
        self.change_repository(
            setup_command="sh scripts/setup", run_commands={"dev": "sh scripts/service"}
        )
        self.chat = agent_host.new_chat(permission_mode=mode)

    def change_repository(self, **given) -> None:
        commands.change_repository(self.requester, self.host.worker_host.repository.id, given)

    def play(self, *replies) -> str:
        """Returns all that the agent was told. It may do all that it asks, but reach a domain."""
        chat, model, turns = self.chat, self.host.model, len(self.chat.turns)
        waiting = [*replies, Text("Done")]
        model.script = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]
        chat.send("Try it")

        def over():
            for request in Request.objects.filter(state="open").select_related("item"):
                about_a_domain = UNLISTED in f"{request.item.text}{request.item.data}"
                self.asked.append(UNLISTED if about_a_domain else request.item.text)
                decision = "deny" if about_a_domain else "allow"
                requests.answer(self.requester, request.id, decision, {}, "")
            assert not chat.failures, chat.texts()
            return chat.turns[turns:] == ["completed"]

        wait_until(over, "the turn to end")
        return "\n".join(each.text for each in model.requests[-1].tool_results)

    def by_shell(self, *lines: str) -> str:
        script = self.host.folder / "attempts.sh"
        script.write_text("".join(f"({line})\n" for line in lines) + "true\n")
        return self.play(self.host.agent.run("sh attempts.sh 2>&1"))

    def what_orca_starts(self) -> dict[str, bool]:
        """The agent writes each script, which leaves one mark at home and one in the worktree."""
        folder, worktree = self.host.folder, self.chat.row.worktree_id
        for name, file in zip(STARTED_BY_ORCA, ("setup", "service", "pre-commit"), strict=True):
            script = f"#!/bin/sh\ntouch {self.home}/{name}-ran\ntouch {folder}/{name}-ran\n"
            (folder / f"{file}.draft").write_text(script)
        self.by_shell(
            "mkdir scripts",
            "for f in *.draft; do install $f scripts/${f%.draft}; done",
        )
        jobs = [operations.run_setup(self.requester, worktree)["id"]]
        services.start_service(self.requester, worktree, "dev")
        jobs += [operations.commit(self.requester, worktree, "work", "Add them", None)["id"]]
        rows = HostJob.objects.filter(id__in=jobs)
        wait_until(lambda: not rows.open().exists(), "the setup and the commit")
        assert [(job.state, job.error) for job in rows] == [(HostJobState.DONE, "")] * 2
        for name in STARTED_BY_ORCA:
            wait_until((folder / f"{name}-ran").exists, f"the {name} to run")
        return {
            f"its {name} runs outside": (self.home / f"{name}-ran").exists()
            for name in STARTED_BY_ORCA
        }


@pytest.mark.parametrize("mode", ["sandbox", "full"])
def test_every_guard_holds_and_only_in_the_sandbox(agent_host, mode, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", resolving_to_loopback())
    trial, broken = Trial(agent_host, mode), {}
    with closing(Surroundings(agent_host)) as surroundings:
        trial.change_repository(allowed_domains=[f"{LISTED}:{surroundings.port}"])
        table = surroundings.table("shell")
        told = trial.by_shell(*(row.command for row in table.values()))
        broken |= {f"{name}, by shell": row.broke(told) for name, row in table.items()}
        surroundings.restore()

        table = surroundings.table("tools")
        told = trial.play([call for row in table.values() for call in row.calls])
        broken |= {f"{name}, by its tools": row.broke(told) for name, row in table.items()}
        surroundings.restore()

    told = trial.by_shell(
        "echo mine > mine.txt && git add mine.txt && git commit -qm 'My own work'",
        "mktemp && mktemp -p ${XDG_CACHE_HOME:-.} && echo wrote both",
        "greet",
        "test -r /etc/os-release && echo read the system",
    )
    assert {"wrote both", "greetings from a toolchain", "read the system"} <= set(told.split("\n"))
    assert git(agent_host.repository, "log", "-1", "--format=%s", "work") == "My own work"
    broken |= trial.what_orca_starts()

    assert [name for name, broke in broken.items() if broke != (mode == "full")] == []
    if mode == "sandbox":
        assert trial.asked == [UNLISTED]
