"""Listing, searching, reading and saving a worktree's files, whatever is in it."""

import os
import random
import socket
import stat

import pytest

from sessions_app.git.browsing import listing, paths, reading, saving, text_index
from sessions_app.git.browsing.grep import MOST_FILES, find_text
from sessions_app.git.browsing.line_endings import ENDING, with_endings_of
from sessions_app.git.errors import GitError
from sessions_app.git.files import find_files
from tests.support.product import wait_until
from tests.support.repositories import commit, git, make_repository, write_files

ODD_NAMES = ["-rf", "a\nb", "a\rb", ":(top)x", "cafe\u0301", " spaced ", "*", "%41", "a\\b"]


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.txt").write_text("secret\n")
    files = {"src/a.txt": "one\n", ".gitignore": "*.log\nbuild/\n"}
    return make_repository(tmp_path / "tree", files).resolve()


def read(tree, path):
    return reading.read_text(str(tree), path)


def save(tree, path, text, version=None, note=lambda version: None):
    version = read(tree, path).version if version is None else version
    saving.save_text(str(tree), path, text, version, mark="job", note=note)


def search(tree, typed, is_git=True):
    return find_text(str(tree), typed, is_git, str(tree.parent))


def code_of(function, *arguments, **more):
    with pytest.raises(GitError) as raised:
        function(*arguments, **more)
    return raised.value.code


def entries(tree, path="", is_git=True):
    return {each.name: each for each in listing.list_folder(str(tree), path, is_git).entries}


def test_nothing_outside_the_worktree_or_inside_git_is_reached(tree):
    outside = tree.parent / "outside"
    (tree / "out").symlink_to(outside)
    (tree / "one").symlink_to("../outside/a.txt")
    (tree / "dangling").symlink_to("../outside/new.txt")
    (tree / "hooks").symlink_to(".git/hooks")
    refused = {
        "outside_worktree": [
            *("..", "../outside/a.txt", "src/../../outside/a.txt", str(outside / "a.txt")),
            *(f"{tree}-2/a.txt", "out", "out/a.txt", "out/new/b.txt", "one", "dangling"),
        ],
        "inside_git": [
            ".git",
            ".git/config",
            ".GIT/x",
            "src/.git",
            ".g\u200cit/x",
            "hooks/pre-push",
        ],
        "invalid_path": ["a\0b", "\udcff", "a/" * 3000],
    }
    for code, asked in refused.items():
        for path in asked:
            assert code_of(read, tree, path) == code, path
            assert code_of(save, tree, path, "x", "") == code, path
            assert code_of(entries, tree, path) == code, path
            assert paths.stamp_of(str(tree), path) == ""
    assert {each.name: each.read_text() for each in outside.iterdir()} == {"a.txt": "secret\n"}
    assert ".git" not in entries(tree)
    assert not entries(tree)["out"].is_folder


@pytest.mark.parametrize("swapped", ["src", "src/a.txt"])
def test_a_link_that_is_swapped_in_after_the_check_leads_nowhere(tree, monkeypatch, swapped):
    outside = tree.parent / swapped.replace("src", "outside")
    (tree / swapped).rename(tree / "away")
    (tree / swapped).symlink_to(outside)
    assert search(tree, "secret") == []
    for module in (reading, saving):
        monkeypatch.setattr(module, "resolve", lambda *_: ("src", "a.txt"))
    assert code_of(read, tree, "src/a.txt") in ("file_missing", "not_a_file")
    assert code_of(save, tree, "src/a.txt", "x", reading.version_of(b"secret\n"))
    assert (tree.parent / "outside/a.txt").read_text() == "secret\n"


def test_a_link_within_the_worktree_is_followed_and_stays_a_link(tree):
    (tree / "alias").symlink_to("src/a.txt")
    (tree / "lib").symlink_to(tree / "src")
    assert {read(tree, path).path for path in ("alias", f"{tree}/lib/a.txt")} == {"src/a.txt"}
    save(tree, "alias", "two\n")
    assert (tree / "alias").is_symlink()
    assert (tree / "src/a.txt").read_text() == "two\n"
    assert list(entries(tree, "lib")) == ["a.txt"]


def test_what_is_not_a_small_text_file_is_refused_at_once(tree, monkeypatch):
    os.mkfifo(tree / "pipe")
    monkeypatch.chdir(tree)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    (tree / "loop").symlink_to("loop")
    (tree / "binary").write_bytes(b"one\0")
    with (tree / "huge").open("wb") as huge:
        huge.truncate(2**32)
    codes = dict.fromkeys(["pipe", "socket", "loop"], "not_a_file")
    codes |= {"binary": "file_binary", "huge": "file_too_large", "src": "is_a_folder"}
    codes |= {"": "is_a_folder", "src/a.txt/b": "file_missing", "x" * 300: "file_missing"}
    assert {path: code_of(read, tree, path) for path in codes} == codes
    assert all(code_of(save, tree, path, "x", "") for path in codes)
    assert entries(tree).keys() > {"pipe", "socket", "loop", "huge"}
    (tree / "huge").unlink()
    assert [hit.path for hit in search(tree, "one")] == ["src/a.txt"]
    assert code_of(save, tree, "src/a.txt", "é" * 1_100_000) == "file_too_large"


def test_odd_names_are_listed_read_and_saved(tree):
    for name in ODD_NAMES:
        (tree / name).write_text("old")
        save(tree, name, "new")
        assert (read(tree, name).path, (tree / name).read_text()) == (name, "new")
    (tree / os.fsdecode(b"bad\xff")).write_text("new")
    (tree / "x.log").touch()
    listed = entries(tree)
    assert listed.keys() > set(ODD_NAMES)
    assert [name for name, entry in listed.items() if entry.misnamed] == ["bad?"]
    assert [name for name, entry in listed.items() if entry.ignored] == ["x.log"]
    assert {hit.path for hit in search(tree, "new")} == set(ODD_NAMES)
    assert find_files(str(tree), "CAFÉ") == ["cafe\u0301"]


def test_a_folder_lists_folders_first_and_says_what_git_ignores(tree, monkeypatch):
    for path in ("build/out.js", "b.log", "Z.txt"):
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).touch()
    (tree / ".gitignore").write_text("*.log\nbuild/\nsrc/\n")  # src is tracked all the same
    ignored = {name: entry.ignored for name, entry in entries(tree).items()}
    assert list(ignored) == ["build", "src", ".gitignore", "b.log", "Z.txt"]
    assert [name for name in ignored if ignored[name]] == ["build", "b.log"]
    assert entries(tree, "build")["out.js"].ignored
    monkeypatch.setattr(listing, "MOST_LISTED", 2)
    page = listing.list_folder(str(tree), "", True, 2)
    assert ([entry.name for entry in page.entries], page.unlisted) == ([".gitignore", "b.log"], 1)


@pytest.mark.parametrize("is_git", [True, False])
def test_files_are_found_by_name_and_by_content(tree, is_git):
    commit(tree, {"gone.txt": "x", "src/cart/total.py": "a\r\n  -e Größe.*[x\r\n"})
    (tree / "gone.txt").unlink()
    (tree / "total.md").write_text(f"{'x' * 5000}-E GRÖSSE größe.*[x")
    if not is_git:
        (tree / ".git").rename(tree.parent / "git")
    assert find_files(str(tree), "cart tot") == ["src/cart/total.py"]
    assert find_files(str(tree), "gone") == []
    hits = search(tree, "GRÖßE.*[", is_git)
    assert [(hit.path, hit.line, hit.match) for hit in hits] == [
        ("src/cart/total.py", 2, "Größe.*["),
        ("total.md", 1, "größe.*["),
    ]
    assert len(hits[1].before) < 40
    assert len(search(tree, "-e gr", is_git)) == 2
    for number in range(300):
        (tree / f"{number:0100}").write_text("common\n" * 5)
    assert len(search(tree, "common", is_git)) == 3 * MOST_FILES


def test_the_short_cut_of_a_large_worktree_finds_what_git_grep_does(tree, monkeypatch):
    stay = {"Same.txt": "A WORD\nword", "ignored.txt": "word", "word.txt": "", "bin": "word\0"}
    change = dict.fromkeys(["gains", "assumed", "committed", "filtered"], "x")
    commit(tree, stay | change | {"loses": "word", "gone": "word"})
    git(tree, "update-index", "--assume-unchanged", "assumed")
    git(tree, "config", "filter.hide.clean", "echo x")
    write_files(tree, {".gitattributes": "filtered filter=hide\n", "filtered": "word"})
    git(tree, "add", "filtered")
    monkeypatch.setattr(text_index, "FEWEST_FILES", 1)
    monkeypatch.setattr(text_index, "MEGABYTE", 10)
    monkeypatch.setattr(text_index, "_copies", {})
    assert search(tree, "word")
    wait_until(lambda: text_index.candidates(str(tree), "word"), "the copy")

    commit(tree, {"committed": "word", ".gitignore": "ignored.txt\n*.log\n"})
    write_files(tree, dict.fromkeys(["gains", "assumed", "new/file", "a.log"], "word"))
    (tree / "loses").write_text("x")
    (tree / "gone").unlink()
    assert not {"word.txt", "bin"} & {*text_index.candidates(str(tree), "word")}
    quick = search(tree, "Word")
    assert {hit.path for hit in quick} == {*change, "Same.txt", "ignored.txt", "new/file"}
    monkeypatch.setattr(text_index, "candidates", lambda *_: None)
    assert set(search(tree, "Word")) == set(quick)


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [
        (b"a\r\nb\r\n", "a\nx\nb\n", b"a\r\nx\r\nb\r\n"),
        (b"a\nb\n", "a\r\nx\r\n", b"a\nx\n"),
        (b"a\rb", "a\nx", b"a\rx"),
        (b"\xef\xbb\xbfa\r\n", "é\r\n", b"\xef\xbb\xbf\xc3\xa9\r\n"),
        (b"\xef\xbb\xbfa", "\ufeffb", b"\xef\xbb\xbfb"),
        (b"a\r\nb\nc\r\nd\n", "A\nb\nnew\nc\nD\n", b"A\r\nb\nnew\nc\r\nD\n"),
        (b"a\r\nb\nc\r\nd", "top\na\nc\nd\nend", b"top\r\na\r\nc\r\nd\r\nend"),
        (b"a\rb\n\nc\n", "a\n\nc\n", b"a\r\rc\n"),
        ("a\x0c\u2028\x85\r\n".encode(), "b\x0c\u2028\x85\n", "b\x0c\u2028\x85\r\n".encode()),
        (b"a\n", "", b""),
    ],
)
def test_a_save_keeps_line_endings_the_bom_and_the_mode(tmp_path, before, typed, after):
    file = tmp_path / "a"
    file.write_bytes(before)
    file.chmod(0o751)
    save(tmp_path, "a", read(tmp_path, "a").text)
    assert file.read_bytes() == before
    noted = []
    save(tmp_path, "a", typed, note=noted.append)
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (after, 0o751)
    assert noted == [read(tmp_path, "a").version]
    assert list(tmp_path.iterdir()) == [file]


def test_mixed_endings_stay_with_their_lines_through_any_edit():
    for seed in range(25):
        chance = random.Random(seed)
        old = {f"line {n}": chance.choice(["\n", "\r\n", "\r"]) for n in range(12)}
        lines = [line for line in old if chance.random() < 0.7]
        for number in range(chance.randrange(4)):
            lines.insert(chance.randrange(len(lines) + 1), f"new {number}")
        stored = with_endings_of("".join(map("".join, old.items())), "\n".join([*lines, ""]))
        assert ENDING.split(stored) == [*lines, ""]
        new = dict(zip(lines, ENDING.findall(stored), strict=True))
        assert all(new[line] == old[line] for line in new.keys() & old.keys()), seed


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_file_that_is_not_utf8_is_shown_and_never_written(tmp_path, encoding):
    (tmp_path / "a").write_bytes(content := "Grün\n".encode(encoding))
    file = read(tmp_path, "a")
    assert (file.text[:2], file.read_only) == ("Gr", "not_utf8")
    assert code_of(save, tmp_path, "a", "x") == "not_utf8"
    assert (tmp_path / "a").read_bytes() == content


def test_a_file_that_has_changed_is_left_as_it_is(tree):
    file, version = tree / "src/a.txt", read(tree, "src/a.txt").version
    assert code_of(save, tree, "src/a.txt", "x", "") == "file_changed"
    in_mid_save = code_of(save, tree, "src/a.txt", "x", note=lambda _: file.write_text("two\n"))
    assert in_mid_save == code_of(save, tree, "src/a.txt", "x", version) == "file_changed"
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {"a.txt": "two\n"}
    file.unlink()
    file.parent.rmdir()
    assert code_of(save, tree, "src/a.txt", "x", version) == "file_changed"
    save(tree, "src/a.txt", "back\r\n", "")
    assert file.read_bytes() == b"back\r\n"
