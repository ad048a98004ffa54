import re

import pytest
from django.contrib.auth.models import User

from orca_web.access.tokens import ensure_first_user


def submit(client, **fields):
    csrf_token = client.get("/login").context["csrf_token"]
    return client.post("/login", {"csrfmiddlewaretoken": str(csrf_token), **fields})


def test_link_signs_in_for_thirty_days_and_drops_the_token(visitor, token, settings):
    response = visitor.get("/login", {"token": token})
    assert response.url == "/"
    assert response.cookies[settings.SESSION_COOKIE_NAME]["max-age"] == 30 * 24 * 3600
    assert visitor.get("/page").text == "owner"


def test_link_typed_with_a_bare_plus_signs_in(visitor, configure):
    configure(token="a+b/c=")
    ensure_first_user()
    assert visitor.get("/login?token=a+b/c=").status_code == 302


def test_opening_the_link_again_keeps_open_tabs_working(owner, token):
    owner.get("/login", {"token": token})
    assert owner.post("/page", headers=owner.csrf).status_code == 200


def test_pasted_token_signs_in_and_goes_on_to_the_page(visitor, token):
    assert submit(visitor, token=f" {token}\n", next="/page?a=1").url == "/page?a=1"
    assert visitor.get("/page").text == "owner"


def test_the_whole_link_can_be_pasted_for_its_token(visitor, configure):
    configure(token="a+b/c=")
    ensure_first_user()
    assert submit(visitor, token="http://127.0.0.1:7420/login?token=a%2Bb").status_code == 403
    assert submit(visitor, token="http://127.0.0.1:7420/login?token=a%2Bb%2Fc%3D").url == "/"


@pytest.mark.parametrize("elsewhere", ["https://example.com/", "//example.com", "/\\example.com"])
def test_next_never_leaves_the_site(visitor, token, elsewhere):
    assert visitor.get("/login", {"token": token, "next": elsewhere}).url == "/"


def test_wrong_token_says_where_the_link_is_and_is_not_passed_on(visitor, token):
    response = visitor.get("/login", {"token": f"{token}é"})
    assert response.status_code == 403
    assert "wrong or was revoked" in response.text
    assert "orca-web serve" in response.text
    assert token not in response.text
    assert response["Referrer-Policy"] == "strict-origin"
    assert visitor.get("/page").status_code == 302


def test_password_signs_in(visitor):
    User.objects.create_user("ada", password="right", is_staff=True)
    assert "correct username and password" in submit(visitor, username="ada", password="no").text
    assert submit(visitor, username="ada", password="right").url == "/"
    assert visitor.get("/page").text == "ada"


def test_after_a_wrong_password_the_focus_is_on_the_password(visitor):
    page = submit(visitor, username="ada", password="no").text
    assert re.findall(r'name="(\w+)"[^>]* autofocus', page) == ["password"]


def test_password_in_the_address_is_ignored(visitor):
    User.objects.create_user("ada", password="right")
    visitor.get("/login", {"username": "ada", "password": "right"})
    assert visitor.get("/page").status_code == 302


def test_logout_takes_a_post(owner):
    assert owner.get("/logout").status_code == 405
    assert owner.post("/logout", headers=owner.csrf).url == "/login"
    assert owner.get("/page").status_code == 302


def test_admin_sends_a_user_who_is_not_staff_to_our_page(visitor):
    visitor.force_login(User.objects.create_user("ada"))
    response = visitor.get("/admin/", follow=True)
    assert response.context["next"] == "/admin/"
    assert "Sign in to Orca" in response.text
