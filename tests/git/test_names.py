import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sessions_app.git.names import branch_prefix, short_name, unused_branch
from tests.support.repositories import git


@pytest.mark.parametrize(
    ("name", "branch"),
    [
        ("Fix the login bug!", "fix-the-login-bug"),
        ("JIRA-123_v1.2", "JIRA-123_v1.2"),
        ("feature/y", "feature/y"),
        ("修复 登录", "修复-登录"),
        ("हिन्दी नाम", "हिन्दी-नाम"),
        ("🎉❤️", "worktree"),
        ("", "worktree"),
        ("--force", "force"),
        ("../../etc", "etc"),
        ("yarn.lock", "yarn-lock"),
        ("x" * 300, "x" * 80),
        ("HEAD", "HEAD-2"),
        ("Main", "Main-2"),
        ("feature", "feature-2"),
        ("Feature/y", "Feature-y"),
        ("main/y", "main-y"),
        ("origin/y", "origin-y"),
        ("refs/heads/y", "refs-heads-y"),
    ],
)
def test_a_human_name_becomes_a_branch(name, branch):
    assert unused_branch(name, {"main", "feature/x"}, {"origin"}) == branch


pieces = st.sampled_from([*"./-@{ ", ".lock", "HEAD", "x" * 74, "語" * 25]) | st.text(max_size=3)


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(st.lists(pieces).map("".join))
def test_git_accepts_the_branch_made_from_any_name(tmp_path, name):
    branch = unused_branch(name, (), ())
    assert git(tmp_path, "check-ref-format", "--branch", branch) == branch


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Please fix the cart's total, which is off by a cent", "fix-cart-total-off"),
        ("/task Add gift cards. They expire after a year.", "add-gift-cards"),
        ("Could you?\nLook at https://example.com/a/b and src/cart.py", "look-src-cart-py"),
        ("Internationalisation documentation reorganisation", "internationalisation"),
        ("Überweisung prüfen", "überweisung-prüfen"),
        ("x" * 100_000, "x" * 30),
        ("?! 🎉", "worktree"),
    ],
    ids=lambda value: value[:20],
)
def test_a_name_made_from_a_message_is_short(text, name):
    assert short_name(text) == name


def test_a_prefix_must_be_able_to_begin_a_branch():
    assert list(map(branch_prefix, ["", " Ada ", "team/ada-"])) == ["", "Ada/", "team/ada-"]
    for typed in ("a b", "-a", "refs/", "a//", "a.lock", "a" * 41):
        with pytest.raises(ValueError, match="must begin"):
            branch_prefix(typed)
