from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from django.contrib.auth import forms
from django.contrib.auth.models import User
from django.test import Client

from orca_web.access import guesses


def attempt(client, username="owner", password="wrong"):
    return client.post("/login", {"username": username, "password": password})


@pytest.fixture(autouse=True)
def owners_password(token, monkeypatch):
    monkeypatch.setattr(guesses, "_guesses", [])
    owner = User.objects.get()
    owner.set_password("right")
    owner.save()


def test_after_ten_wrong_passwords_not_even_the_right_one_is_checked_for_a_while(client):
    assert [attempt(client).status_code for _ in range(11)] == [403] * 10 + [429]
    refused = attempt(client, password="right")
    assert refused.status_code == 429
    assert "Try again in 10 minutes, or use a token." in refused.text
    assert attempt(client, "another").status_code == 403
    for guess in guesses._guesses:
        guess.at -= guesses.WINDOW
    assert attempt(client, password="right").status_code == 302


def test_right_passwords_are_not_counted():
    assert {attempt(Client(), password="right").status_code for _ in range(12)} == {302}


def test_strangers_cannot_lock_out_the_link_or_a_browser_that_was_signed_in(client, token):
    client.get("/login", {"token": token})
    assert client.post("/logout").url == "/login"
    for name in ["owner"] * 10 + [f"user{n}" for n in range(20)]:
        attempt(Client(), name)
    assert attempt(Client(), "new").status_code == 429
    assert attempt(client, "new").status_code == 429  # it is known only as the owner's
    assert attempt(client, password="right").status_code == 302
    assert Client().get("/login", {"token": token}).status_code == 302


def test_a_known_browser_and_a_session_have_a_limit_too(client, token):
    client.get("/login", {"token": token})
    change = {"old_password": "wrong"}
    pages = [client.post("/dialogs/account/password", change).text for _ in range(11)]
    assert ["too many wrong passwords" in page for page in pages] == [False] * 10 + [True]
    client.post("/logout")
    assert [attempt(client).status_code for _ in range(11)] == [403] * 10 + [429]


@pytest.mark.parametrize(("names", "checked"), [(1, 10), (50, 30)])
def test_of_fifty_at_once_only_the_allowance_is_checked_and_one_at_a_time(names, checked):
    in_turn = []

    def wrong(*_, **__):
        in_turn.append(guesses._strangers_turn.locked())

    with patch.object(forms, "authenticate", wrong), ThreadPoolExecutor(50) as pool:
        answers = pool.map(lambda n: attempt(Client(), f"u{n % names}").status_code, range(50))
        assert sorted(answers) == [403] * checked + [429] * (50 - checked)
    assert in_turn == [True] * checked
