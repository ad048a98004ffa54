from dataclasses import replace

from django.urls import reverse

from sessions_app.actions.sign_in import signed_in
from sessions_app.models import Terminal
from sessions_app.processes import agent_checks
from sessions_app.providers.registry import PRESETS
from sessions_app.rules.agents import AgentState, AgentStatus
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.terminals import command_of
from tests.support.providers.agents import CODEX_PROGRAM


def sign_in(client, agent="codex", **body):
    url = f"/api/v1/agents/{agent}/sign-in"
    return client.post(url, {"host": "laptop", **body}, "application/json")


def test_only_staff_start_or_see_a_sign_in(full_repo, person, settings):
    staff, operator = person("staff").client, person("operate").client
    assert sign_in(operator).status_code == 403
    assert sign_in(staff, "claude", with_code=True).json()["code"] == "no_sign_in_with_code"
    terminal = Terminal.objects.get(id=sign_in(staff, with_code=True).json()["id"])
    page = reverse("terminal_page", args=[terminal.id])
    assert (staff.get(page).status_code, operator.get(page).status_code) == (200, 404)
    assert operator.delete(f"/api/v1/terminals/{terminal.id}").status_code == 404

    context = Context(replace(settings.ORCA, agent_paths={"codex": str(CODEX_PROGRAM)}))
    assert command_of(context, terminal).argv == [str(CODEX_PROGRAM), "login", "--device-auth"]


def test_a_sign_in_outdates_the_agents_processes_on_its_host(full_repo, person):
    staff = person("staff").client
    for agent, outdated in (("codex", False), ("claude", True)):
        signed_in(Terminal.objects.get(id=sign_in(staff, agent).json()["id"]))
        full_repo.chat.refresh_from_db()
        assert full_repo.chat.provider_outdated is outdated


def test_what_was_found_before_a_sign_in_is_not_used_after_it(settings, monkeypatch):
    found = [AgentState.SIGNED_OUT, AgentState.READY]
    monkeypatch.setattr(agent_checks, "_latest", {})
    monkeypatch.setattr(agent_checks, "ANSWER_WITHIN", 60)
    monkeypatch.setattr(agent_checks, "standing_of", lambda *_: AgentStatus(found.pop()))
    states = [
        agent_checks.standing_soon(PRESETS["claude"], settings.ORCA, "", after).state
        for after in (None, None, "a sign-in")
    ]
    assert states == ["ready", "ready", "signed_out"]
