"""`make demo`: the real product and the real Claude Code, with a scripted model for an account."""

import argparse
import signal
import sys
import tempfile
import webbrowser
from contextlib import suppress
from pathlib import Path

from tests.demo import board_story, story, task_story
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import make_repository

BANNER = "Demo: the model is scripted, and the repository is thrown away. All else is real."


def script(request):
    teller = next((each for each in (board_story, task_story) if each.is_ours(request)), story)
    return teller.script(request)


def repository_of(product):
    return wait_until(lambda: product.api.get("/repos").json()["repos"], "the repository")[0]["id"]


def begin_task(product):
    def post(route, **body):
        return product.api.post(route, json=body).raise_for_status().json()["id"]

    worktree = post(f"/repos/{repository_of(product)}/worktrees", name="supervised")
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
        model.script = script
        files = story.FILES | task_story.FILES | board_story.FILES
        repository = make_repository(folder / "storefront", files)
        settings = claude_settings(folder, model) | {"ORCA_BANNER": BANNER}
        task_story.allow_its_check(folder / "home", board_story.STRESS)
        product = Product(folder, settings, arguments=["--no-browser", str(repository)])
        with product, suppress(KeyboardInterrupt):
            print("Setting some agents to work…", flush=True)
            task = begin_task(product)
            board_story.stage(product, repository_of(product))
            if pictures := arguments.screenshots:
                from tests.demo import screenshots  # late: the demo itself needs no Playwright

                screenshots.of_the_board(product, pictures / "board.png")
                screenshots.of_a_task(product, task, pictures / "task.png")
                screenshots.of_the_shell(
                    product, pictures / "shell.png", pictures / "workbench.png"
                )
                return
            link = product.link
            print(f"{BANNER}\nCtrl-C stops it. Open this, tick what is ready, and land it:")
            print(f"\n  {link}\n")
            sys.stdout.flush()
            if not arguments.no_browser:
                webbrowser.open(link)
            product.process.wait()


main()
