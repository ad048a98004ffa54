from playwright.sync_api import expect

from tests.support.browser import Shell
from tests.support.product import Product, wait_until


def test_the_page_that_serve_opens_signs_the_browser_in(browser, tmp_path):
    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > new; mv new opened\n')
    opener.chmod(0o755)
    with Product(tmp_path, {"BROWSER": str(opener)}, arguments=[]) as product:
        wait_until((tmp_path / "opened").exists, "the browser")
        shell = Shell.open(browser, (tmp_path / "opened").read_text().strip())
        expect(shell.sidebar).to_be_visible()
        assert shell.page.url == f"{product.url}/"
        shell.close()
