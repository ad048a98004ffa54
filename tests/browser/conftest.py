import os

import pytest

from tests.support.browser import Shell, chromium, firefox
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings
from tests.support.repositories import make_repository
from tests.support.site import Site


def module_or_session(fixture_name, config):
    """`-m firefox` picks a test or two from each of many modules, so those share what they start.

    Otherwise, while Playwright runs, its event loop would upset other modules' tests.
    """
    return "session" if config.option.markexpr == "firefox" else "module"


@pytest.fixture(scope=module_or_session)
def browser():
    launch = {"chromium": chromium, "firefox": firefox}[os.environ.get("TEST_BROWSER", "chromium")]
    with launch() as running:
        yield running


@pytest.fixture(scope=module_or_session)
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ScriptedModel() as model:
        settings = claude_settings(folder, model) | {"ORCA_MAX_IDLE_PROVIDERS": "3"}
        with Product(folder, settings) as product:
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


@pytest.fixture
def open_shell(browser, site):
    """Opens a fresh browser profile on a chat, or on the first page."""
    shells = []

    def open_(chat=None, prepare=None, **options):
        link = site.product.link + (f"&next=/chats/{chat}" if chat else "")
        shells.append(Shell.open(browser, link, prepare, **options))
        return shells[-1]

    yield open_
    for shell in shells:
        shell.close()


@pytest.fixture
def shell(site, open_shell):
    """A tab on a new chat."""
    return open_shell(site.new_chat())
