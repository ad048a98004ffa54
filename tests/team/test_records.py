"""What staff do to users and tokens under Records."""

from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from orca_web.access.tokens import ensure_first_user
from sessions_app.models import Operation

RIGHTS = {"is_active": "on", "is_staff": "on", "is_superuser": "on"}


@pytest.fixture
def owner(db, client):
    client.get("/login", {"token": ensure_first_user()})
    return User.objects.get()


def invite(name, *flags):
    printed = StringIO()
    call_command("adduser", name, *flags, stdout=printed)
    return User.objects.get(username=name), printed.getvalue().strip()


def edit(client, user, rights):
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
    return client.post(f"/admin/auth/user/{user.id}/change/", {"username": user} | joined | rights)


def ledger():
    rows = Operation.objects.order_by("id")
    return [(row.user.username, row.kind, row.answer.get("name")) for row in rows]


@pytest.mark.parametrize(
    "form",
    [
        {"usable_password": "true", "password1": "a long phrase", "password2": "a long phrase"},
        {"usable_password": "false", "unset-password": "1"},
    ],
)
def test_a_reset_password_ends_the_invitation_and_the_browser_that_used_it(client, owner, form):
    user, _ = invite("guest")
    user.set_password("forgotten")
    user.save()
    user, invitation = invite("guest", "--again")
    browser = Client()
    assert browser.get("/login", {"token": invitation}).status_code == 302
    assert edit(client, user, {"is_active": "on"}).status_code == 302
    assert browser.get("/api/v1/me").status_code == 200

    assert client.post(f"/admin/auth/user/{user.id}/password/", form).status_code == 302
    assert Client().get("/login", {"token": invitation}).status_code == 403
    assert browser.get("/api/v1/me").status_code == 401
    assert ledger() == [("owner", "change_user", "guest")] * 2


@pytest.mark.parametrize("lost", RIGHTS)
def test_the_last_one_who_can_manage_users_keeps_that_right(client, owner, lost):
    fewer = {name: "on" for name in RIGHTS if name != lost}
    assert "This is the last active user" in edit(client, owner, fewer).text
    assert User.objects.values_list(*RIGHTS).get() == (True, True, True)
    invite("deputy", "--staff")
    assert edit(client, owner, fewer).status_code == 302
    assert not getattr(User.objects.get(id=owner.id), lost)


def test_nobody_deletes_themselves(client, owner):
    alone = client.post(f"/admin/auth/user/{owner.id}/delete/", {"post": "yes"})
    deputy, _ = invite("deputy", "--staff")
    both = {"action": "delete_selected", "_selected_action": [owner.id, deputy.id], "post": "yes"}
    for page in (alone, client.post("/admin/auth/user/", both)):
        assert "You cannot delete yourself" in page.text
    client.post(f"/admin/auth/user/{deputy.id}/delete/", {"post": "yes"})
    assert list(User.objects.all()) == [owner]
    assert ledger() == [("owner", "delete_user", "deputy")]


def test_a_start_gives_a_database_with_no_active_staff_its_owner_back(owner):
    User.objects.update(is_active=False, is_staff=False)
    browser = Client()
    browser.get("/login", {"token": ensure_first_user()})
    assert browser.get("/admin/auth/user/").status_code == 200


def test_revoking_tokens_leaves_a_ledger_row_for_each(client, owner):
    one, *more = (invite(name)[0].tokens.get().id for name in ("a", "b", "c"))
    client.post(f"/admin/access/token/{one}/delete/", {"post": "yes"})
    selected = {"action": "delete_selected", "_selected_action": more, "post": "yes"}
    client.post("/admin/access/token/", selected)
    assert ledger() == [("owner", "revoke_token", "invitation")] * 3
    assert {row.answer["user"] for row in Operation.objects.all()} == {"a", "b", "c"}


def test_a_user_who_is_made_staff_can_use_records(client, owner):
    user, invitation = invite("deputy")
    edit(client, user, {"is_active": "on", "is_staff": "on"})
    browser = Client()
    browser.get("/login", {"token": invitation})
    assert browser.get("/admin/auth/user/").status_code == 200
