import errno
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import Shell
from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import make_repository
from tests.support.servers.machines import why_no_machines
from tests.support.site import Site

pytestmark = pytest.mark.skipif(bool(why_no_machines()), reason=why_no_machines())


@pytest.fixture
def small_disk(tmp_path):
    (data := tmp_path / "data").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m,mode=700", "tmpfs", data], check=True)
    yield data
    subprocess.run(["umount", "--lazy", data], check=True)


def test_a_full_disk_is_unhealthy_and_no_chat_claims_to_work(browser, tmp_path, small_disk):
    with ScriptedModel() as model, Product(tmp_path, claude_settings(tmp_path, model)) as product:
        site, pause = Site(product, model, make_repository(tmp_path / "shop")), Pause()
        site.parts["go"] = steps(Text("First half. ", pause, "Second half."))
        chat = site.new_chat()
        shell = Shell.open(browser, f"{product.link}&next=/chats/{chat}")
        shell.send("go")
        expect(shell.log).to_contain_text("First half.")

        with pytest.raises(OSError, match=str(errno.ENOSPC)):
            (small_disk / "filler").write_bytes(bytes(30 * 2**20))
        pause.release()
        health = httpx.get(f"{product.url}/healthz", trust_env=False)
        assert (health.status_code, health.json()["database"]) == (503, False)
        assert health.json()["message"] == "The database's disk is full."
        refused = product.api.post(f"/chats/{chat}/messages", json={"text": "x" * 900_000})
        assert refused.json()["code"] == "storage_unavailable"
        assert site.get(f"/chats/{chat}")["status"] != "working"
        expect(shell.page.locator("#working")).to_be_hidden()

        (small_disk / "filler").unlink()
        wait_until(product.is_healthy, "health")
        expect(shell.log).to_contain_text("First half. Second half.")
        site.converse(chat, "again")
        assert site.texts(chat) == ["go", "again"]
        shell.close()
