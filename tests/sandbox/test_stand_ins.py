"""What holds the place of the agents' settings in a worktree is nobody's file."""

import os
import stat

import pytest

from sessions_app.git.browsing.listing import list_folder
from sessions_app.git.placeholders import IGNORED_BY_OPENCODE, remove_stand_ins, stand_ins
from sessions_app.git.shipping import conflicts
from sessions_app.git.shipping.merging import move_forward
from sessions_app.git.worktrees.ignored_files import save_ignored_files
from sessions_app.runtime.sandbox import agent_settings
from sessions_app.runtime.sandbox.agent_settings import guard
from tests.sandbox.test_git import sandbox_of
from tests.support.product import Product, wait_until
from tests.support.repositories import commit, contents, git, make_repository, write_files

__all__ = ["sandbox_of"]


def test_they_are_not_listed_or_saved_and_leave_nothing_behind(tmp_path):
    shop = make_repository(tmp_path / "shop", {"a": "a\n", ".claude/settings.json": "{}"})
    before = sorted(shop.iterdir())
    guard(shop, with_opencode=True)
    assert [each.name for each in list_folder(str(shop), "", True).entries] == [".claude", "a"]
    save_ignored_files(shop, tmp_path / "saved", [])
    assert not list((tmp_path / "saved").rglob("*"))
    remove_stand_ins(shop)
    assert sorted(shop.iterdir()) == before


def test_a_worktree_can_be_copied_and_packed_inside(sandbox_of, tmp_path, monkeypatch):
    monkeypatch.setattr(agent_settings, "has_opencode", lambda *_: True)
    shop = make_repository(tmp_path / "shop", {"a": "a\n"})
    os.mknod(shop / "opencode.json", stat.S_IFSOCK)  # as it is unless Orca is root
    inside = sandbox_of(shop)
    assert inside("cat opencode.json* > /tmp/read; tar cf /tmp/all.tar .") == ""
    assert inside.tries("echo > opencode.json")[0]
    assert inside("git add -A; git add *; git clean -fd; git status --short") == ""


def test_settings_that_were_deleted_can_be_committed_as_that(tmp_path):
    names = [".mcp.json", "opencode.json"]
    shop = make_repository(tmp_path / "shop", dict.fromkeys(names, "{}"))
    for name in names:
        (shop / name).unlink()
    guard(shop, with_opencode=True)
    git(shop, "add", "--all")
    assert git(shop, "status", "--short").splitlines() == [f"D  {name}" for name in names]


@pytest.mark.parametrize("how", ["update", "land"])
def test_a_merge_can_bring_the_real_thing(how, tmp_path):
    shop = make_repository(tmp_path / "shop", {"a": "a\n"})
    git(shop, "worktree", "add", "-b", "work", "../work")
    files = dict.fromkeys(["opencode.json", ".mcp.json", ".opencode/.gitignore"], "{}")
    old, new = git(shop, "rev-parse", "HEAD"), commit(tmp_path / "work", files)
    guard(shop, with_opencode=True)
    if how == "land":
        move_forward(str(shop), "main", old, new)
    else:
        conflicts.begin_merge(str(shop), new, "Merge")
    assert {name: (shop / name).read_text() for name in files} == files
    assert "opencode.jsonc" in stand_ins(shop)


def test_they_go_when_serve_ends_a_running_service(tmp_path):
    shop = make_repository(tmp_path / "shop")
    before = sorted(shop.iterdir())
    with Product(tmp_path) as product:
        repository = f"/repos/{product.api.post('/repos', json={'path': str(shop)}).json()['id']}"
        settings = {"run_commands": {"dev": "touch begun; sleep 600"}}
        product.api.patch(repository, json=settings).raise_for_status()
        main = product.api.get(repository).json()["worktrees"][0]["id"]
        chat = {"worktree": main, "agent": "claude", "permission_mode": "sandbox"}
        product.api.post("/chats", json=chat).raise_for_status()
        product.api.post(f"/worktrees/{main}/services/dev/start", json={}).raise_for_status()
        wait_until((shop / "begun").exists, "the service")
        assert stand_ins(shop)
    (shop / "begun").unlink()
    assert sorted(shop.iterdir()) == before


def test_the_users_own_files_stay(tmp_path):
    write_files(tmp_path, {".opencode/.gitignore": "x" * len(IGNORED_BY_OPENCODE)})
    guard(tmp_path, with_opencode=True)
    write_files(tmp_path, {".codex/.gitignore": "", ".claude/settings.local.json": "{}"})
    remove_stand_ins(tmp_path)
    assert len(contents(tmp_path)) == 3
