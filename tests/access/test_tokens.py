import pytest
from django.contrib.auth.models import User

from orca_web.access.models import Token
from orca_web.access.tokens import ensure_first_user, user_for_token

pytestmark = pytest.mark.django_db


def test_first_start_makes_an_owner_without_a_password(token):
    user = user_for_token(token)
    assert (user.username, user.is_superuser, user.is_staff) == ("owner", True, True)
    assert not user.has_usable_password()


def test_an_existing_user_is_the_first_user():
    ada = User.objects.create_superuser("ada")
    assert user_for_token(ensure_first_user()) == ada
    assert User.objects.count() == 1


def test_token_survives_a_restart_without_being_stored(token):
    rows = list(Token.objects.values())
    assert ensure_first_user() == token
    assert list(Token.objects.values()) == rows
    assert token not in str(rows)


def test_deleting_the_row_rotates_the_token(token):
    Token.objects.all().delete()
    assert user_for_token(ensure_first_user())
    assert user_for_token(token) is None


def test_a_new_secret_key_rotates_the_token(token, settings):
    settings.SECRET_KEY = "another"
    assert user_for_token(ensure_first_user())
    assert user_for_token(token) is None


def test_chosen_token_works_only_while_starts_set_it(token, configure):
    configure(token="chosen")
    assert ensure_first_user() == "chosen"
    assert user_for_token("chosen")
    assert user_for_token(token) is None
    assert "chosen" not in str(list(Token.objects.values()))

    configure(token="")
    assert user_for_token(ensure_first_user())
    assert user_for_token("chosen") is None
    assert user_for_token(token) is None


def test_token_of_a_deactivated_user_is_refused(token):
    User.objects.update(is_active=False)
    assert user_for_token(token) is None


def test_admin_lists_and_revokes_tokens(owner, token):
    row = Token.objects.get()
    assert "start-up" in owner.get("/admin/access/token/").text
    assert row.salt not in owner.get(f"/admin/access/token/{row.pk}/change/").text
    owner.post(f"/admin/access/token/{row.pk}/delete/", {"post": "yes"}, headers=owner.csrf)
    assert user_for_token(token) is None
