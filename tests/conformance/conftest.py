"""The real runtime and a real agent in a linked worktree, with only the model scripted."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from sessions_app.actions import agents
from sessions_app.actions.chats import requests
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.models import Chat, Message, Request, Worktree
from sessions_app.processes.process_tree import find_tree
from tests.runtime.worker_host import WorkerHost
from tests.support.model_api.model_script import echo
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import wait_until
from tests.support.providers.agents import REAL_AGENTS
from tests.support.providers.puppet import Puppets
from tests.support.repositories import git, make_repository

# What any agent may send that Orca has no use for.
EXPECTED_SKIPS = ("fs/write_text_file", "qwen")


def _status(chat):
    # In this order, since a message stops being due as its chat begins to work.
    return "working" if chat.row.messages.due().exists() else chat.shown["status"]


class AgentHost:
    def __init__(self, worker_host, agent, model):
        self.worker_host, self.agent, self.model = worker_host, agent, model
        self.repository = make_repository(worker_host.folder / "shop")
        self.folder = worker_host.folder / "linked"
        git(self.repository, "worktree", "add", "-b", "work", str(self.folder))
        self.notes = self.folder / "notes.txt"
        self.notes.write_text("one\ntwo\nthree\n")
        worker_host.repository.path, worker_host.repository.kind = str(self.repository), "git"
        worker_host.repository.save()
        self._worktree = Worktree.objects.create(
            repository=worker_host.repository, path=str(self.folder)
        )
        self.configure()

    def configure(self, **how):
        profile = self.agent.profile(self.worker_host.folder / "agent-home", self.model.url, **how)
        agents.change_agent(self.worker_host.requester, self.agent.name, agents.Changes(**profile))

    def new_chat(self, **options):
        return self.worker_host.new_chat(self._worktree, self.agent.name, **options)

    def finish(self, chat, text="") -> str:
        """Sends the text, if there is one, and returns how the turn ended."""
        if text:
            chat.send(text)

        def over():
            status = _status(chat)
            assert status != "needs_input", str([item.data for item in chat.items("request")])
            return status != "working"

        wait_until(over, "the turn to end")
        return chat.turns[-1] if chat.turns else chat.shown["status"]

    def request(self, chat) -> Request:
        waiting = Request.objects.filter(chat=chat.id, state="open").select_related("item")

        def asked():
            over = _status(chat) in ("idle", "error")
            assert not over, f"Nothing was asked: {[(i.text, i.data) for i in chat.items()]}"
            return waiting.first()

        return wait_until(asked, "a request")

    def answer(self, chat, decision, answers=None, note="") -> Request:
        request = self.request(chat)
        requests.answer(self.worker_host.requester, request.id, decision, answers or {}, note)
        return request

    def assert_goes_on(self, chat, *remembered):
        self.model.script = echo
        assert self.finish(chat, "again") == "completed", chat.texts()
        assert chat.texts("assistant")[-1].endswith("again")
        told = "\n".join(self.model.requests[-1].user_texts)
        assert [text for text in remembered if text not in told] == []

    def endless_command(self) -> tuple[str, Path]:
        """Opening the pipe waits for the command to start; reading it waits for its death."""
        os.mkfifo(self.folder / "pipe")
        return "sh -c 'exec sleep 600 > pipe'", self.folder / "pipe"


@pytest.fixture(params=REAL_AGENTS, ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def host_settings():
    return {}


@pytest.fixture
def agent_host(transactional_db, redis_server, tmp_path, agent, model, host_settings, caplog):
    caplog.set_level(logging.INFO, "sessions_app.providers")
    with closing(Puppets()) as puppets, closing(WorkerHost(tmp_path, puppets)) as worker_host:
        worker_host.config = replace(worker_host.config, **host_settings)
        agent_host = AgentHost(worker_host, agent, model)
        worker = worker_host.start_worker(
            {"sweep": 0.5, "folders": 2, "end_of_input_grace": 1, "sigterm_grace": 1.5}
        )
        yield agent_host
    assert not find_tree(worker_mark(worker.context.worker_id))
    assert not Message.objects.sending()
    assert not Chat.objects.filter(status__in=["working", "needs_input"])
    logged = [record.getMessage() for record in caplog.get_records("call")]
    assert [line for line in logged if not any(skip in line for skip in EXPECTED_SKIPS)] == []


@pytest.fixture
def chat(agent_host):
    return agent_host.new_chat()
