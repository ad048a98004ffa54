"""A day's use of the first release. It runs in that release's own tree, whose helpers it imports.

It leaves the data in the given folder, and beside it what that release said was there.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

import orca_web
from tests.support.images import png
from tests.support.model_script import Text, ToolUse, echo, steps
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import git, make_repository
from tests.support.scripted_model import ScriptedModel
from tests.support.site import Site
from tests.support.supervised import criterion, is_review, node, reviews, verifies, works

COMMAND = (sys.executable, "-m", "orca_web.cli")
PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}


def converse_and_edit(site):
    chat = site.new_chat("Greetings", permission_mode="edits")
    files = {"dot.png": png(), "data.bin": random.Random(1).randbytes(3_000_000)}
    uploads = [site.product.api.post("/attachments", files={"file": f}) for f in files.items()]
    site.converse(chat, "Look at the zebra", attachments=[u.json()["id"] for u in uploads])
    for name in ("first", "second"):
        write = {"file_path": str(site.folder_of(chat) / f"{name}.txt"), "content": f"{name}\n"}
        site.parts[f"Write {name}"] = steps(ToolUse("Write", write), Text(f"Wrote {name}."))
        site.converse(chat, f"Write {name}", op_id=name)
    return chat


def discard_a_file(site):
    chat = site.new_chat()
    (site.folder_of(chat) / "greeting.txt").write_text("Discarded\n")
    tree, branch = site.get(f"/chats/{chat}")["worktree"], site.folder_of(chat).name
    job = site.post(f"/worktrees/{tree}/discard", branch=branch, paths=["greeting.txt"])
    return chat, job["id"]


def remove_with_unsaved_work(site):
    chat = site.new_chat()
    folder = site.folder_of(chat)
    (folder / "committed.txt").write_text("committed\n")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Keep me")
    (folder / "unsaved.txt").write_text("unsaved\n")
    (folder / ".env").write_text("KEY=1\n")
    how = {"force": True, "delete_branch": folder.name}
    tree = site.get(f"/chats/{chat}")["worktree"]
    site.product.api.delete(f"/worktrees/{tree}", params=how).raise_for_status()
    return chat


def run_a_task_and_a_review(site):
    def work(request):
        return works(request, PLAN, lambda _: [ToolUse("Bash", {"command": "echo runs"})])

    def wait_for(phase):
        wait_until(lambda: site.get(f"/chats/{chat}/task")["phase"] == phase, phase)

    chat = site.new_chat("Task")
    site.model.script = lambda request: reviews(request) if is_review(request) else work(request)
    site.post(f"/chats/{chat}/messages", text="/task Run it")
    wait_for("awaiting_approval")
    site.post(f"/chats/{chat}/task", command="approve")
    wait_for("complete")
    site.model.script = lambda r: verifies(r, ["cat", "greeting.txt"]) if is_review(r) else echo(r)
    site.post(f"/chats/{chat}/messages", text="/review")
    jobs = f"/chats/{chat}/review-jobs"
    wait_until(lambda: [j["state"] for j in site.get(jobs)["jobs"]] == ["applied"] * 4, "reviews")
    return chat


def read_everything(site, task_chat):
    routes = ["/search?q=zebra", "/operations/first", "/tokens", f"/chats/{task_chat}/task"]
    chats = [chat["id"] for chat in site.get("/chats")["chats"]]
    for job in site.get(f"/chats/{task_chat}/review-jobs")["jobs"]:
        routes.append(route := f"/review-jobs/{job['id']}")
        routes += (f"{route}/checks/{check['number']}" for check in site.get(route)["checks"])
        chats.append(site.get(route)["reviewer_chat"])
    routes += (f"/chats/{chat}/{part}" for chat in chats for part in ("items", "messages"))
    return {route: site.get(route) for route in routes}


def main(folder):
    assert Path(orca_web.__file__).parent.parent == Path.cwd()
    files = {"greeting.txt": "Hello\n", ".gitignore": ".env\n", ".worktreeinclude": ".env\n"}
    with ScriptedModel() as model:
        settings = claude_settings(folder, model) | {"PYTHONPATH": str(Path.cwd())}
        with Product(folder, settings, COMMAND, first_start=True) as product:
            site = Site(product, model, make_repository(folder / "shop", files))
            left = {"token": product.token, "chat": converse_and_edit(site)}
            left["discarded_in"], left["discard"] = discard_a_file(site)
            left["removed"] = remove_with_unsaved_work(site)
            left["task"] = run_a_task_and_a_review(site)
            product.stop()
            product.start()  # so that nothing is still being written
            left["answers"] = read_everything(site, left["task"])
            backup = [*COMMAND, "backup", str(folder / "backup")]
            subprocess.run(backup, env=product.environment, check=True)
    (folder / "left.json").write_text(json.dumps(left))


main(Path(sys.argv[1]))
