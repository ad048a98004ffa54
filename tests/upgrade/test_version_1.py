"""What the first release stored opens whole. That release is run from this repository's history."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.support.images import png
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import ORCA_WEB, Product, claude_settings
from tests.support.repositories import git
from tests.support.site import Site

RELEASE = "b49b95f"
HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Its review needs bubblewrap.")


def use_the_release(tree, folder):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent.parent)
    tree.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tree)}
    command = [sys.executable, "-P", HERE / "use_version_1.py", folder]
    subprocess.run(command, cwd=tree, env=environment, check=True)
    return json.loads((folder / "left.json").read_text())


def cut_to(now, then):
    """Without the fields that answers have gained."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: cut_to(now[name], then[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(cut_to, now, then))
    return now


def ledger_of(folder):
    with closing(sqlite3.connect(folder / "data" / "orca.sqlite3")) as database:
        released = "id, user_id, op_id, kind, fingerprint, chat_id, answer, created_at"
        return database.execute(
            f"SELECT {released} FROM sessions_app_operation ORDER BY id"
        ).fetchall()


def assert_all_reads_as_it_did(product, left):
    for route, then in left["answers"].items():
        assert cut_to(product.api.get(route).json(), then) == then, route
    messages = product.api.get(f"/chats/{left['chat']}/messages").json()["messages"]
    attached = messages[0]["attachments"]
    assert {a["name"]: product.api.get(f"/attachments/{a['id']}").content for a in attached} == {
        "dot.png": png(),
        "data.bin": random.Random(1).randbytes(3_000_000),
    }
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        for chat, words in [(left["chat"], "Wrote second."), (left["task"], "It holds.")]:
            assert words in browser.get(f"{product.link}&next=/chats/{chat}").text


def files_in(folder):
    return {each.name: each.read_text() for each in folder.glob("*.txt")}


@pytest.mark.timeout(600)
def test_a_data_folder_its_repository_and_its_backup_open_whole(tmp_path):
    folder, restored = tmp_path / "used", tmp_path / "restored"
    left = use_the_release(tmp_path / "release", folder)
    ledger = ledger_of(folder)
    assert left["answers"]["/search?q=zebra"]["hits"]
    assert git(folder / "shop", "for-each-ref", "refs/orca")

    with ScriptedModel() as model, Product(folder, claude_settings(folder, model)) as product:
        assert product.token == left["token"]
        assert ledger_of(folder) == ledger
        assert_all_reads_as_it_did(product, left)
        site, chat = Site(product, model, folder / "shop"), left["chat"]
        ends = site.get(f"/chats/{chat}/items")["items"]
        turns = [end["data"] for end in ends if end["kind"] == "turn"]
        used = site.get(f"/chats/{chat}/usage")
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            assert used[name] == pytest.approx(sum(turn[name] for turn in turns)) != 0
        reviews = site.get("/usage")["reviews"]
        assert 0 < reviews["cost_usd"] < site.get(f"/chats/{left['task']}/usage")["cost_usd"]
        messages = site.get(f"/chats/{chat}/messages")["messages"]
        repeated = site.post(f"/chats/{chat}/messages", text="Write first", op_id="first")
        assert repeated["id"] == messages[1]["id"]
        changes = f"/worktrees/{site.get(f'/chats/{chat}')['worktree']}/changes"
        [changed] = site.get(f"{changes}?scope={messages[1]['id']}")["files"]
        assert changed["path"] == "first.txt"

        assert git(site.repository, "for-each-ref", "refs/orca") == ""
        git(site.repository, "reflog", "expire", "--expire=now", "--all")
        git(site.repository, "gc", "--prune=now")

        rewind = site.post(f"/messages/{messages[2]['id']}/rewind")
        kept = {"greeting.txt": "Hello\n", "first.txt": "first\n"}
        assert files_in(site.folder_of(chat)) == kept
        site.converse(chat, "Go on")
        heard = json.dumps(model.requests[-1].body)
        assert ("Wrote first." in heard, "Wrote second." in heard) == (True, False)
        site.post(f"/worktree-jobs/{rewind['id']}/undo")
        assert files_in(site.folder_of(chat)) == kept | {"second.txt": "second\n"}

        site.post(f"/worktree-jobs/{left['discard']}/undo")
        assert files_in(site.folder_of(left["discarded_in"])) == {"greeting.txt": "Discarded\n"}

        site.post(f"/worktrees/{site.get('/chats/' + left['removed'])['worktree']}/recreate")
        recreated = site.folder_of(left["removed"])
        assert set(files_in(recreated)) == {"greeting.txt", "committed.txt", "unsaved.txt"}
        assert (recreated / ".env").read_text() == "KEY=1\n"
        assert git(recreated, "log", "-1", "--format=%s") == "Keep me"
    assert "Traceback" not in product.output

    (restored / "data").mkdir(parents=True)
    for name in ("host-id", "secret-key"):
        shutil.copy(folder / "data" / name, restored / "data")
    product = Product(restored)
    subprocess.run([*ORCA_WEB, "restore", folder / "backup"], env=product.environment, check=True)
    with product:
        assert_all_reads_as_it_did(product, left)
