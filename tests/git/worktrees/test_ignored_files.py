import os

import pytest

from sessions_app.git.worktrees.ignored_files import save_ignored_files
from sessions_app.git.worktrees.recreating import put_back_ignored_files
from tests.git.refusal import refused
from tests.support.repositories import (
    add_submodule,
    commit,
    contents,
    git,
    make_repository,
    write_files,
)

KEPT = [
    *(".env", "app/.env.local", "db.sqlite3", "data/uploads/my é.png", "notes.log", ".idea/x.xml"),
    *("build/drawing.svg", "target/list.csv", "vendor/contract.pdf", "env/secrets.json"),
    *("web/dist/.env", "web/dist/data/app.db", "web/node_modules/.npmrc", "terraform.tfstate"),
    *("out/debug/.env", "out/debug/app.db", "py311/train.py", "py311/runs/1.csv"),
]
MADE_AGAIN = [
    *("web/node_modules/left/index.js", "web/dist/app.js", "app/__pycache__/a.pyc", ".venv/bin/x"),
    *("py311/pyvenv.cfg", "py311/lib/x.py", "out/CACHEDIR.TAG", "out/debug/x", ".next/server.js"),
]


@pytest.fixture
def place(tmp_path):
    return tmp_path / "saved" / "one"


def ignoring_all_else(tree, files):
    commit(tree, files)
    write_files(tree, {".gitignore": "*\n"})
    git(tree, "add", "--force", ".gitignore")


def test_every_ignored_file_is_kept_unless_a_tool_is_known_to_make_it(tree, place):
    listing = {".worktreeinclude": ".npmrc\n"}
    ignoring_all_else(tree, {"web/package.json": "{}", "app/a.py": "", **listing})
    write_files(tree, {name: name for name in KEPT + MADE_AGAIN})
    save_ignored_files(tree, place, [tree])
    assert contents(place) == {name: (name.encode(), False) for name in KEPT}
    assert place.stat().st_mode & 0o777 == 0o700


def test_nothing_is_made_when_there_is_nothing_to_keep(tree, place):
    write_files(tree, {"untracked": "1", ".gitignore": "*.pyc", "old/__pycache__/a.pyc": ""})
    save_ignored_files(tree, place, [tree])
    assert not place.exists()


@pytest.mark.parametrize("same_drive", [True, False])
def test_links_empty_folders_and_clones_come_back_as_they_were(
    repository, tree, place, same_drive, monkeypatch
):
    ignoring_all_else(tree, {"a": "1"})
    (tree / "pgdata/pg_tblspc").mkdir(parents=True)
    (tree / "pgdata").chmod(0o700)
    (tree / "shared").symlink_to(repository)
    os.mkfifo(tree / "pipe")
    tip = git(make_repository(tree / "clone"), "rev-parse", "HEAD")
    if not same_drive:
        monkeypatch.setattr(os, "link", lambda *_, **__: os.close(-1))
    before = contents(tree)
    save_ignored_files(tree, place, [tree])
    git(tree, "clean", "-xdff")
    assert put_back_ignored_files(place, tree) == []
    assert (contents(tree), git(tree / "clone", "rev-parse", "HEAD")) == (before, tip)
    assert (tree / "pgdata/pg_tblspc/..").stat().st_mode & 0o777 == 0o700


def test_a_submodules_ignored_files_are_kept_and_wait_for_its_checkout(tree, place, tmp_path):
    library = make_repository(tmp_path / "library", {".gitignore": ".env\n"})
    write_files(add_submodule(tree, library), {".env": "KEY=1"})
    save_ignored_files(tree, place, [tree])
    git(tree, "submodule", "deinit", "--force", "vendor")
    assert put_back_ignored_files(place, tree) == ["vendor/.env"]
    git(tree, "submodule", "update", "--init")
    assert put_back_ignored_files(place, tree) == []
    assert (tree / "vendor/.env").read_text() == "KEY=1"


def test_putting_back_loses_nothing_and_writes_through_no_link(tree, place, tmp_path):
    write_files(place, {"README.md": "Saved", "app.db": "Saved", "keys/key": "Saved"})
    write_files(tree, {"app.db": "Fresh", "app.db-wal": "Fresh"})
    (tree / "keys").symlink_to(tmp_path)
    assert sorted(put_back_ignored_files(place, tree)) == ["README.md", "keys/key"]
    assert contents(tree) == {
        "README.md": (b"Hello\n", False),
        "app.db": (b"Saved", False),
        "keys": tmp_path,
    }
    assert set(contents(f"{place}-replaced")) == {"app.db", "app.db-wal"}


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_a_folder_that_cannot_be_read_is_named(tree, place):
    (tree / "closed").mkdir(0)
    with refused("copy_failed", "closed could not be saved"):
        save_ignored_files(tree, place, [tree])


def test_a_file_that_cannot_be_saved_is_named(tree, place):
    write_files(tree, {".env": "KEY=1", ".gitignore": ".env"})
    place.parent.touch()
    with refused("copy_failed", "not removed"):
        save_ignored_files(tree, place, [tree])
