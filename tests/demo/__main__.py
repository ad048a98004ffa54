"""`make demo`: the real product and the real Claude Code, with a scripted model for an account."""

import argparse
import signal
import sys
import tempfile
import webbrowser
from contextlib import suppress
from pathlib import Path

from tests.demo import story
from tests.support.product import Product, claude_settings
from tests.support.repositories import make_repository
from tests.support.scripted_model import ScriptedModel

BANNER = "Demo: the model is scripted, and the repository is thrown away. All else is real."


def main():
    parser = argparse.ArgumentParser(prog="make demo ARGS=", description=__doc__)
    parser.add_argument("--no-browser", action="store_true")
    parser.add_argument("--screenshot", type=Path, metavar="PNG", help="take one, and stop")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="orca-demo-") as name, ScriptedModel() as model:
        folder = Path(name)
        model.script = story.script
        repository = make_repository(folder / "storefront", story.FILES)
        settings = claude_settings(folder, model) | {"ORCA_BANNER": BANNER}
        product = Product(folder, settings, arguments=["--no-browser", str(repository)])
        with product, suppress(KeyboardInterrupt):
            if arguments.screenshot:
                from tests.demo.screenshot import take  # late: the demo itself needs no Playwright

                take(product, arguments.screenshot)
                return
            print(f"{BANNER}\nCtrl-C stops it. Open this, and say hello:\n\n  {product.link}\n")
            sys.stdout.flush()
            if not arguments.no_browser:
                webbrowser.open(product.link)
            product.process.wait()


main()
