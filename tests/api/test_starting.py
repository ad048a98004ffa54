"""Starting work, fetching and pulling, against one running product and a remote on disk."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.api.refusals import refusal_of
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.remotes import Remote
from tests.support.repositories import commit, everything, git, make_repository, write_files
from tests.support.site import Site


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """It has no agent, so a message is tried once and is then Not sent."""
    with Product(tmp_path_factory.mktemp("product")) as running:
        wait_until(running.is_healthy, "health")
        yield running


class Shop(Site):
    def __init__(self, product, folder):
        self.remote = Remote(make_repository(folder))
        super().__init__(product, ScriptedModel, folder)

    def ask(self, route, **body):
        return self.product.api.post(f"/repos/{self.repository_id}/{route}", json=body)

    def start(self, text="Fix the cart", **more):
        return self.ask("work", text=text, agent="claude", **more).raise_for_status().json()

    def built(self, work):
        route = f"/worktrees/{work['worktree']}"
        wait_until(lambda: self.get(route)["state"] == "ready", "the checkout")
        return self.get(route)

    def fetch_patiently(self):
        """On a busy machine, the brief fetch of a checkout or a pull may run out of time."""
        return self.ask("fetch").raise_for_status().json()

    def counts(self):
        worktrees = self.get(f"/repos/{self.repository_id}")["worktrees"]
        return len(worktrees), len(self.get("/chats")["chats"])


@pytest.fixture
def shop(product, tmp_path):
    return Shop(product, tmp_path / "shop")


def test_copies_of_a_request_start_one_piece_of_work_and_namesakes_each_their_own(shop):
    route = f"/repos/{shop.repository_id}"
    shop.product.api.patch(route, json={"branch_prefix": "ada"}).raise_for_status()
    git(shop.repository, "branch", "ada/fix-cart")
    with ThreadPoolExecutor(4) as pool:
        first, again, other, task = pool.map(
            lambda asked: shop.start(asked[0], op_id=asked[1]),
            [*[("Fix the cart", "1")] * 2, ("Fix the cart", "2"), ("/task Add tax", "3")],
        )
    assert first == again
    made = [shop.built(work) for work in (first, other, task)]
    assert {w["branch"] for w in made} == {"ada/fix-cart-2", "ada/fix-cart-3", "ada/add-tax"}
    assert ({w["when_done"] for w in made}, shop.counts()[0]) == ({"check"}, 4)
    assert shop.texts(first["chat"]) == ["Fix the cart"]
    assert shop.get(f"/chats/{task['chat']}/task")["objective"] == "Add tax"


def test_a_refusal_leaves_no_part_of_the_work_behind(shop):
    before, main = shop.counts(), shop.get(f"/repos/{shop.repository_id}")["worktrees"][0]["id"]
    for body, code in [
        ({"text": " "}, "message_empty"),
        ({"agent": "nobody"}, "unknown_agent"),
        ({"base": "absent"}, "unknown_base"),
        ({"worktree": main, "when_done": "land"}, "worktree_given"),
        ({"worktree": shop.repository_id}, "not_found"),
        ({"attachments": [main]}, "attachment_missing"),
        ({"text": "/task approve"}, "not_allowed"),
    ]:
        response = shop.ask("work", **{"text": "Fix", "agent": "claude"} | body)
        assert refusal_of(response)[1] == code
    assert shop.counts() == before
    assert git(shop.repository, "branch") == "* main"


def test_what_was_allowed_before_is_never_assumed_of_a_request(shop):
    shop.start(permission_mode="full", when_done="land", remember=True)
    work = shop.start()
    assert shop.get(f"/chats/{work['chat']}")["saved_options"] == {"permission_mode": "ask"}
    assert shop.built(work)["when_done"] == "check"


def test_a_remote_that_hangs_or_is_gone_holds_up_no_work_and_is_shown(shop, tmp_path):
    def error():
        return shop.get(f"/repos/{shop.repository_id}/bases")["fetch_error"]

    shop.remote.before_answering(f"until [ -e '{tmp_path}/go' ]; do sleep 0.05; done")
    shop.built(shop.start())
    assert "took more than 3 seconds" in error()
    (tmp_path / "go").touch()
    wait_until(lambda: not error(), "the fetch to go on in the background")

    git(shop.repository, "config", "--unset", "remote.origin.uploadpack")
    shutil.rmtree(shop.remote.path)
    shop.built(shop.start())
    assert "does not appear to be a git repository" in shop.ask("fetch").json()["message"]
    assert error()


def test_a_base_is_pulled_only_forward_and_over_no_ones_edits(shop):
    theirs = shop.remote.receive({"README.md": "Theirs\n"})
    behind = {"name": "main", "upstream": "origin/main", "ahead": 0, "behind": 1}
    assert shop.fetch_patiently()["bases"] == [behind]
    worktree = shop.built(shop.start())
    commit(worktree["path"], {"mine.txt": "Mine\n"})
    changes = shop.get(f"/worktrees/{worktree['id']}/changes")
    assert (changes["fork_point"], changes["ahead"]) == (theirs, 1)
    assert [file["path"] for file in changes["files"]] == ["mine.txt"]

    write_files(shop.repository, {"README.md": "Edited\n"})
    before = everything(shop.repository)
    assert "README.md" in shop.ask("pull", branch="main").json()["message"]
    assert everything(shop.repository) == before
    git(shop.repository, "checkout", "README.md")
    assert shop.ask("pull", branch="main").json()["bases"] == [behind | {"behind": 0}]
    assert Path(shop.repository, "README.md").read_text() == "Theirs\n"

    shop.remote.receive({"more.txt": "1"})
    ours = commit(shop.repository, {"ours.txt": "1"})
    assert shop.fetch_patiently()["bases"] == [behind | {"ahead": 1}]
    for branch, code in [
        ("main", "diverged"),
        (worktree["branch"], "no_upstream"),
        ("--all", "branch_missing"),
    ]:
        assert refusal_of(shop.ask("pull", branch=branch)) == (409, code)
    assert git(shop.repository, "rev-parse", "HEAD") == ours


def test_a_branch_is_renamed_and_work_that_began_from_it_follows(shop):
    first = shop.built(shop.start())
    second = shop.built(shop.start("Add tax", base=first["branch"]))
    shop.remote.receive({"a.txt": "1"}, "theirs")
    shop.fetch_patiently()

    def rename(name, branch=first["branch"]):
        body = {"branch": branch, "name": name}
        return shop.product.api.post(f"/worktrees/{first['id']}/rename", json=body)

    for name in ("add-tax", "theirs", "Main"):
        assert refusal_of(rename(name)) == (409, "branch_exists")
    assert refusal_of(rename("other", "stale")) == (409, "branch_changed")
    assert rename("Mend the cart").json()["result"] == {"branch": "mend-the-cart"}
    assert git(first["path"], "branch", "--show-current") == "mend-the-cart"
    assert shop.get(f"/worktrees/{second['id']}/changes")["base"] == "mend-the-cart"
