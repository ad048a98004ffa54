import pytest
from django.urls import reverse

from sessions_app.actions.worktrees import commands
from sessions_app.git.suggesting import Suggestion
from tests.support import records


@pytest.fixture
def operator(client, db):
    client.force_login(records.make_user())
    return client


def test_a_first_run_command_is_suggested_and_waits_for_the_setup_saved_with_it(
    operator, monkeypatch
):
    records.make_worker()
    worktree = records.make_worktree()
    values = {"setup_command": "npm ci", "run_commands": {"dev": "vite"}}
    monkeypatch.setattr(commands, "read_suggestion", lambda _: Suggestion(values=values))
    url = reverse("first_run_command", args=[worktree.id])
    offered = operator.get(url).context["form"].initial
    assert (offered["run_commands"], offered["setup_command"]) == ("dev = vite", "npm ci")

    refused = operator.post(url, {"run_commands": "vite", "setup_command": "npm ci"})
    assert "name = command" in refused.context["form"].errors["run_commands"][0]
    page = f"/?worktree={worktree.id}"
    typed = {"run_commands": "dev = vite", "setup_command": "npm ci"}
    saved = operator.post(url, typed, headers={"HX-Current-URL": f"http://testserver{page}"})
    assert page in saved["HX-Trigger"]
    assert "Setting up" in operator.get(page).text
    jobs = worktree.jobs.filter(kind__in=["setup", "await_setup"]).order_by("created_at")
    assert [job.kind for job in jobs] == ["setup", "await_setup"]
    assert "waiting for setup" in operator.get(f"/worktrees/{worktree.id}/services").text


def test_a_plain_folder_has_run_commands_too(operator):
    folder = records.make_repository(kind="folder")
    folder.run_commands = {"dev": "make serve"}
    folder.save()
    assert "dev = make serve" in operator.get(reverse("repository_settings", args=[folder.id])).text
