"""`make demo`: the real product and the real Claude Code, with a scripted model for an account."""

import argparse
import signal
import sys
import tempfile
import webbrowser
from contextlib import suppress
from pathlib import Path

from tests.demo import story, task_story
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import make_repository

BANNER = "Demo: the model is scripted, and the repository is thrown away. All else is real."


def begin_task(product):
    def post(route, **body):
        return product.api.post(route, json=body).raise_for_status().json()["id"]

    [repository] = wait_until(lambda: product.api.get("/repos").json()["repos"], "the repository")
    worktree = post(f"/repos/{repository['id']}/worktrees", name="supervised")
    chat = post("/chats", worktree=worktree, agent="claude", permission_mode="edits")
    post(f"/chats/{chat}/messages", text=f"/task {task_story.OBJECTIVE}")
    return chat


def main():
    parser = argparse.ArgumentParser(prog="make demo ARGS=", description=__doc__)
    parser.add_argument("--no-browser", action="store_true")
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="take them, and stop")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="orca-demo-") as name, ScriptedModel() as model:
        folder = Path(name)
        model.script = lambda r: (task_story if task_story.is_ours(r) else story).script(r)
        repository = make_repository(folder / "storefront", story.FILES | task_story.FILES)
        settings = claude_settings(folder, model) | {"ORCA_BANNER": BANNER}
        task_story.allow_its_check(folder / "home")
        product = Product(folder, settings, arguments=["--no-browser", str(repository)])
        with product, suppress(KeyboardInterrupt):
            if arguments.screenshots:
                from tests.demo import screenshots  # late: the demo itself needs no Playwright

                screenshots.of_the_shell(product, arguments.screenshots / "shell.png")
                screenshots.of_a_task(
                    product, begin_task(product), arguments.screenshots / "task.png"
                )
                return
            link = f"{product.link}&next=/chats/{begin_task(product)}"
            print(f"{BANNER}\nCtrl-C stops it. Open this, and approve the plan:\n\n  {link}\n")
            sys.stdout.flush()
            if not arguments.no_browser:
                webbrowser.open(link)
            product.process.wait()


main()
