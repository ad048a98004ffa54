"""The whole product with the real Claude Code and a scripted model, and Chromium in front."""

from contextlib import contextmanager
from pathlib import Path

from tests.support.browser import Shell, chromium
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings
from tests.support.repositories import make_repository
from tests.support.site import Site

# The same clock as Python's time.time(), in ms.
NOW = "performance.timeOrigin + performance.now()"


def real_settings(folder: Path, model) -> dict[str, str]:
    """With the agent's compilers on, which the tests turn off."""
    return {n: v for n, v in claude_settings(folder, model).items() if not n.startswith("BUN_")}


@contextmanager
def product_in_browser(folder: Path):
    with (
        ScriptedModel() as model,
        Product(folder, real_settings(folder, model)) as product,
        chromium() as browser,
    ):
        site = Site(product, model, make_repository(folder / "shop"))
        shell = Shell.open(browser, product.link)
        yield site, shell
        shell.close()
