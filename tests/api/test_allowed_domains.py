import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands, domains
from sessions_app.rules.project_commands import read_file
from sessions_app.rules.project_files import BadFile
from tests.support import records
from tests.support.refusals import refused


def test_the_list_is_stored_in_one_spelling_or_refused_whole(api):
    route = f"/repos/{records.make_repository().id}"
    typed = ["https://Docs.Example.com/a", "docs.example.com.", "localhost:5432"]
    stored = ["docs.example.com", "localhost:5432"]
    assert api.patch(route, allowed_domains=typed)["allowed_domains"] == stored
    refusal = api.call("PATCH", route, {"allowed_domains": ["a.test", "http://me:secret@a b"]})
    assert refusal.status_code == 422
    assert refusal.json()["message"].startswith("`allowed_domains` has 'http://a b', which is not")
    assert api.patch(route, setup_command="make")["allowed_domains"] == stored


def test_the_projects_file_cannot_add_to_it():
    with pytest.raises(BadFile, match="`allowed_domains` is not a setting"):
        read_file(b'allowed_domains = ["a.test"]')


def test_where_the_sandbox_is_required_only_staff_name_a_private_address(db):
    repository = records.make_repository()
    repository.sandbox_required = True
    repository.save()
    staff = Requester(User.objects.create(username="staff", is_staff=True))
    operator = Requester(User.objects.create(username="operator"))

    def allow(who, *names):
        return commands.change_repository(who, repository.id, {"allowed_domains": list(names)})

    allow(staff, "localhost:5432")
    assert len(allow(operator, "localhost:5432", "a.test")["allowed_domains"]) == 2
    for private in ("localhost:6379", "10.0.0.5", "0x7f.1:81", "[fd00::1]:81"):
        with refused("forbidden", "only staff"):
            allow(operator, "localhost:5432", private)


def test_the_dialog_offers_what_was_refused_and_keeps_what_a_card_added(db, client):
    worktree = records.make_worktree()
    repository = worktree.repository
    for n in range(domains.MOST_REFUSED + 1):
        domains.note_refused(worktree.id, f"n{n}.test")
    domains.allow_for_repository(repository.id, "n1.test")
    client.force_login(records.make_user())
    address = reverse("repository_settings", args=[repository.id])
    shown = client.get(address).context
    assert shown["refused_domains"] == [f"n{n}.test" for n in range(domains.MOST_REFUSED, 1, -1)]
    domains.allow_for_repository(repository.id, "card.test")
    form = {"domains_shown": shown["domains_shown"], "also_allow": ["n2.test"]}
    mistyped = client.post(address, form | {"allowed_domains": "a..b"})
    assert "“Allowed domains” has" in mistyped.text
    assert client.post(address, form | {"allowed_domains": "A.test, b.test"}).status_code == 204
    repository.refresh_from_db()
    assert repository.allowed_domains == ["a.test", "b.test", "n2.test", "card.test"]
