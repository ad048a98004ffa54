"""What holds the place of the agents' settings in a worktree is nobody's file."""

from sessions_app.git.browsing.listing import list_folder
from sessions_app.git.placeholders import IGNORED_BY_OPENCODE
from sessions_app.git.worktrees.ignored_files import save_ignored_files
from sessions_app.runtime.sandbox.agent_settings import guard, remove_stand_ins
from tests.support.repositories import contents, make_repository, write_files


def test_they_are_not_listed_or_saved_and_leave_nothing_behind(tmp_path):
    shop = make_repository(tmp_path / "shop", {"a": "a\n", ".claude/settings.json": "{}"})
    before = sorted(shop.iterdir())
    guard(shop, with_opencode=True)
    assert [each.name for each in list_folder(str(shop), "", True).entries] == [".claude", "a"]
    save_ignored_files(shop, tmp_path / "saved", [])
    assert not list((tmp_path / "saved").rglob("*"))
    remove_stand_ins(shop)
    assert sorted(shop.iterdir()) == before


def test_the_users_own_files_stay(tmp_path):
    write_files(tmp_path, {".opencode/.gitignore": "x" * len(IGNORED_BY_OPENCODE)})
    guard(tmp_path, with_opencode=True)
    write_files(tmp_path, {".codex/.gitignore": "", ".claude/settings.local.json": "{}"})
    remove_stand_ins(tmp_path)
    assert len(contents(tmp_path)) == 3
