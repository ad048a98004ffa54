import pytest


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("path", ["/healthz", "/login", "/static/css/login.css"])
def test_open_paths_answer_anyone(visitor, path):
    assert visitor.head(path).status_code == 200


@pytest.mark.parametrize("path", ["/page", "/admin/", "/admin/login/", "/unknown", "/healthz/x"])
def test_every_other_page_asks_for_sign_in(visitor, path):
    assert visitor.get(path).url == f"/login?next={path}"


def test_next_keeps_the_query(visitor):
    assert visitor.get("/page?a=1&b=2", follow=True).context["next"] == "/page?a=1&b=2"


def test_a_form_target_is_not_kept_as_next(visitor):
    assert visitor.post("/logout").url == "/login"


def test_htmx_is_sent_to_sign_in_and_back_to_its_page(visitor):
    headers = {"HX-Request": "true", "HX-Current-URL": "https://orca.example.com/chats/7"}
    response = visitor.post("/page", headers=headers)
    assert (response.status_code, response["HX-Redirect"]) == (401, "/login?next=/chats/7")


@pytest.mark.parametrize("path", ["/api/v1/me", "/api/v1/openapi.json", "/api/unknown"])
def test_api_refuses_in_json(visitor, path):
    response = visitor.get(path)
    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
    assert "Bearer" in response.json()["message"]


@pytest.mark.parametrize("site", ["same-site", "cross-site"])
def test_another_origins_page_may_link_to_orca_and_nothing_more(visitor, token, site):
    def status(method, path, destination, **more):
        headers = {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": destination, **more}
        return visitor.generic(method, path, headers=headers).status_code

    assert status("GET", f"/login?token={token}", "iframe") == 403
    assert status("GET", f"/login?token={token}", "document") == 302
    assert status("GET", "/page", "document") == 200
    assert [status("GET", "/page", each) for each in ("iframe", "image", "empty")] == [403] * 3
    assert status("POST", "/login", "document") == 403
    assert status("GET", "/api/v1/me", "empty", **bearer(token)) == 200


def test_bearer_needs_no_csrf_token_and_gets_no_cookie(visitor, token):
    response = visitor.post("/api/v1/me", headers=bearer(token))
    assert response.json() == {"user": "owner"}
    assert not response.cookies


def test_bearer_reaches_async_views(visitor, token):
    assert visitor.get("/api/v1/async-me", headers=bearer(token)).json() == {"user": "owner"}


def test_bearer_opens_no_page(visitor, token):
    assert visitor.get("/page", headers=bearer(token)).status_code == 302


@pytest.mark.parametrize("wrong", ["wrong", ""])
def test_wrong_bearer_is_refused_even_with_a_cookie(owner, wrong):
    response = owner.get("/api/v1/me", headers=bearer(wrong))
    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")


def test_a_proxys_basic_auth_leaves_the_cookie_in_charge(owner):
    headers = {"Authorization": "Basic YTpi"}
    assert owner.get("/api/v1/me", headers=headers).json() == {"user": "owner"}
    assert owner.post("/api/v1/me", headers=headers).status_code == 403


@pytest.mark.parametrize("method", ["POST", "PATCH", "DELETE"])
def test_api_write_by_cookie_is_csrf_checked(owner, method):
    refused = owner.generic(method, "/api/v1/me")
    assert (refused.status_code, refused.json()["code"]) == (403, "csrf_failed")
    assert owner.generic(method, "/api/v1/me", headers=owner.csrf).json() == {"user": "owner"}


@pytest.mark.parametrize("path", ["/page", "/api/v1/me"])
def test_post_from_another_port_is_refused_with_the_mend(owner, path):
    headers = {**owner.csrf, "Host": "localhost:8000", "Origin": "http://localhost:3000"}
    response = owner.post(path, headers=headers)
    assert response.status_code == 403
    assert "Reload the page" in response.text


def test_openapi_shows_the_bearer_scheme(owner):
    schemes = owner.get("/api/v1/openapi.json").json()["components"]["securitySchemes"]
    assert schemes["BearerAuth"] == {"type": "http", "scheme": "bearer"}


@pytest.mark.parametrize("path", ["/login", "/static/css/login.css", "/api/v1/me"])
def test_unknown_host_is_told_the_setting(visitor, path):
    response = visitor.get(path, headers={"Host": "orca.example.com"})
    assert response.status_code == 400
    assert "orca.example.com" in response.text
    assert "ORCA_PUBLIC_URL" in response.text


@pytest.mark.parametrize("host", ["localhost:8000", "orca.example.com"])
@pytest.mark.parametrize("path", ["/login", "/page", "/api/v1/me", "/static/css/login.css"])
def test_every_response_has_the_policy(visitor, host, path):
    policy = visitor.head(path, headers={"Host": host})["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
