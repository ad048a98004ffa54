"""A worktree's life through the API of the whole product."""

from pathlib import Path

from tests.support.product import Product
from tests.support.repositories import commit, git, make_repository, write_files


def test_changes_are_read_committed_pushed_merged_and_removed(tmp_path):
    repository = make_repository(tmp_path / "shop")
    git(repository, "branch", "-m", "trunk")
    git(tmp_path, "init", "--bare", "remote.git")
    git(repository, "remote", "add", "origin", tmp_path / "remote.git")
    with Product(tmp_path) as product:
        api = product.api
        repository_id = api.post("/repos", json={"path": str(repository)}).json()["id"]
        tree = api.post(f"/repos/{repository_id}/worktrees", json={"name": "Fix"}).json()
        route, folder = f"/worktrees/{tree['id']}", Path(tree["path"])

        def post(action, **body):
            return api.post(f"{route}/{action}", json={"branch": tree["branch"], **body}).json()

        git(repository, "checkout", "-b", "elsewhere")
        write_files(folder, {"README.md": "Howdy\n", "left": "1\n"})
        changes = api.get(f"{route}/changes").json()
        files = [(f["path"], f["status"], f["added"], f["removed"]) for f in changes["files"]]
        assert files == [("README.md", "modified", 1, 1), ("left", "added", 1, 0)]
        blobs = {side: changes["files"][0][f"{side}_blob"] for side in ("old", "new")}
        assert api.get(f"{route}/diff", params=blobs).json()["diff"].endswith("-Hello\n+Howdy\n")
        assert api.get(f"{route}/diff?old=--output=x").json()["code"] == "bad_blob"
        assert api.get(f"{route}/changes?scope=other").status_code == 404

        assert post("commit", branch="other", message="Greet")["code"] == "branch_changed"
        post("commit", message="Greet", paths=["README.md"])
        commit(repository, {"theirs": ""})
        assert post("update", base="elsewhere")["state"] == "done"
        assert post("push")["result"] == {"remote": "origin"}
        tip = post("merge", base=changes["base"])["result"]["commit"]
        assert (
            git(repository, "rev-parse", "trunk")
            == git(tmp_path / "remote.git", "rev-parse", tree["branch"])
            == tip
        )

        assert (api.delete(route).status_code, api.delete(route).json()["code"]) == (
            409,
            "unsaved_work",
        )
        assert api.delete(f"{route}?force=true").json()["result"]["ref"]
        api.post(f"{route}/recreate").raise_for_status()
        assert (folder / "left").exists()
        api.request("DELETE", route, json={"force": True}).raise_for_status()
        assert (api.get(route).json()["state"], folder.exists()) == ("removed", False)
        assert "Traceback" not in product.output
