import pytest

from sessions_app.git import cloning
from sessions_app.git.errors import GitError
from tests.support.repositories import git, make_repository


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("https://example.com/team/shop.git", "shop"),
        (" git clone 'https://example.com/team/shop/' ", "shop"),
        ("https://alex@example.com/team/shop.git", "shop"),
        ("git@example.com:shop", "shop"),
        ("ssh://git@example.com:2222/team/shop.git", "shop"),
        ("/srv/my shop/.git", "my shop"),
        ("https://example.com/..", "repository"),
    ],
)
def test_an_address_as_people_paste_it_names_its_folder(typed, name, tmp_path):
    url = cloning.checked_url(typed)
    assert cloning.plan_clone(url, "", tmp_path) == str(tmp_path / name / name)


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("https://alex:hunter2@example.com/shop", "secret_in_url"),
        ("https://ghp_0123456789abcdef@example.com/shop", "secret_in_url"),
        ("ext::sh -c true", "bad_url"),
        ("--upload-pack=true:x", "bad_url"),
        ("shop", "bad_url"),
        ("https://example.com/a\nb", "bad_url"),
    ],
)
def test_any_other_is_refused_without_being_repeated(typed, code):
    with pytest.raises(GitError) as refusal:
        cloning.checked_url(typed)
    assert refusal.value.code == code
    assert "hunter2" not in refusal.value.message


def test_a_clone_appears_whole_or_not_at_all_and_may_be_repeated(tmp_path):
    origin, target = make_repository(tmp_path / "origin"), tmp_path / "deep" / "shop"
    with pytest.raises(GitError, match="nothing"):
        cloning.clone(str(tmp_path / "nothing"), str(target), "key")
    assert list(target.parent.iterdir()) == []

    made = cloning.clone(str(origin), str(target), "key")
    assert (made.name, made.worktrees[0].branch) == ("shop", "main")
    assert cloning.clone(str(origin), str(target), "key") == made
    assert (git(target, "status", "--porcelain"), list(target.parent.iterdir())) == ("", [target])
    with pytest.raises(GitError, match="already there"):
        cloning.plan_clone(str(origin), str(target), tmp_path)
