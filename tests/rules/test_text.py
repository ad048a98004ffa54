import pytest

from orca_web.platform.text import redact, secrets_in, storable


def test_what_a_database_would_refuse_is_replaced_at_any_depth():
    given = {"a\0": ["\ud800", {"b": "x\udfffy"}], "kept": [1, 2.5, None, True, "é\N{WHALE}\n"]}
    assert storable(given) == {"a\ufffd": ["\ufffd", {"b": "x\ufffdy"}], "kept": given["kept"]}


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("fatal: https://me:{}@example.com/x.git", "p@ss:word"),
        ("redis://:{}@localhost", "pw"),
        pytest.param("https://oauth2:{}@example.com", "eyJ" * 300, id="long password"),
        ("Authorization: Bearer {}", "abc.def-123456"),
        ("authorization: basic {}", "bWU6aHVudGVyMg=="),
        ("x-api-key: {}", "0123456789abcdef"),
        ('"api_key": "{}", "user": "me"', "0123456789abcdef"),
        ("/login?token={}&next=/", "0123456789abcdef"),
        ("password={} was refused", "p@ssw0rd!#"),
        ("AWS_SECRET_ACCESS_KEY={}", "abcd/efgh+0123456789"),
        ("Invalid key {}.", "sk-ant-" + "x" * 20),
        ("using {}", "ghp_" + "x" * 20),
    ],
)
def test_a_secret_is_hidden_by_its_shape_and_the_rest_stays(shape, secret):
    assert redact(shape.format(secret), []) == shape.format("[hidden]")


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8000/users/me@example.com",
        "git@example.com:me/shop.git",
        "max_tokens: 100000000",
        "Invalid API key · Please run /login",
        "/work/task-with-a-rather-long-name",
    ],
)
def test_an_ordinary_diagnostic_is_left_whole(text):
    assert redact(text, []) == text


def test_the_secret_values_of_an_environment_are_hidden_whole():
    environment = {
        "MY_KEY": "open sesame",
        "db_password": "open sesame twice",
        "USE_TOKEN": "true",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "SSH_AUTH_SOCK": "/run/agent.sock",
    }
    shown = redact(", ".join(environment.values()), secrets_in(environment))
    assert shown == "[hidden], [hidden], true, Ada Lovelace, /run/agent.sock"


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "a"),
        ("", "://"),
        ("", "://a:"),
        ("://", ":"),
        ("://", "a"),
        ("://a:", "a:"),
        ("", "token"),
        ("", "secret_"),
        ("token:", " "),
        ("", "Bearer "),
        ("", "sk-a "),
    ],
)
def test_redaction_gets_through_hostile_text(start, unit):
    # At this size, a pattern that is worse than linear would run for hours.
    text = start + unit * (1_000_000 // len(unit))
    assert redact(f"{text}\nhttps://me:pw@host", []).endswith("\nhttps://me:[hidden]@host")
