"""Orca from a phone, through the manual's proxy: alerts, and what a usage limit has stopped."""

import json
import time
from uuid import UUID

import pytest
from playwright.sync_api import expect

from tests.benchmarks.seeding import database_of
from tests.browser.shell.test_everywhere import serious_faults
from tests.support.browser import PHONE, Shell, chromium
from tests.support.manual import examples
from tests.support.model_api.model_script import Text, steps, usage_limit
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.providers.agents import CLAUDE, CODEX, DUMMY_KEY
from tests.support.receivers import PushService, Webhook, claims_of
from tests.support.repositories import make_repository
from tests.support.servers.caddy import NAME, caddy, free_ports
from tests.support.site import Site

PASSWORD = "a long way from the desk"
# A browser's own push service is out of reach, and a headless one shows no notifications.
SUBSCRIBE = """
Notification.requestPermission = async () => "granted";
PushManager.prototype.subscribe = async (options) => {
  window.subscribedWith = options.applicationServerKey;
  return { toJSON: () => (%s) };
};"""
RECORD_NOTIFICATIONS = """() => {
  self.shown = new Promise((resolve) => {
    self.registration.showNotification = async (title, more) => resolve({ title, ...more });
  });
}"""
TAP = """async () => {
  const notification = { ...(await self.shown), close() {} };
  const tap = Object.assign(new Event("notificationclick"), { notification, waitUntil() {} });
  self.dispatchEvent(tap);
  return [notification.title, notification.body];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium(f"--host-rules=MAP {NAME} 127.0.0.1", "--ignore-certificate-errors") as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, (port, orcas_port) = tmp_path_factory.mktemp("site"), free_ports(2)
    variable, address = examples("phone.md", "With a domain name")[1].split()[0].split("=")
    with ScriptedModel() as model, caddy(folder / "caddy", port, orcas_port):
        settings = claude_settings(folder, model, signed_in=False)
        settings |= {"CLAUDE_CODE_OAUTH_TOKEN": DUMMY_KEY, variable: f"{address}:{port}"}
        product = Product(folder, settings)
        product.port = orcas_port
        with product:
            product.api.base_url = f"http://127.0.0.1:{orcas_port}/api/v1"
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


def in_sidebar(phone, name):
    phone.button("Show chats").click()
    phone.sidebar.get_by_role("button", name=name, exact=True).click()


def states_of_alerts(site, chat):
    with database_of(site.product) as database:
        query = "SELECT state FROM sessions_app_alert WHERE chat_id = ?"
        return [state for [state] in database.execute(query, [UUID(chat).hex])]


def test_a_phone_signs_in_is_alerted_and_answers(browser, site, open_shell):
    desk = open_shell()
    for name in ("Settings", "Account", "Set a password…"):
        desk.button(name).click()
    for label in ("New password", "New password confirmation"):
        desk.dialog.get_by_label(label, exact=True).fill(PASSWORD)
    desk.page.keyboard.press("Enter")
    expect(desk.dialog.get_by_label("New password", exact=True)).to_be_hidden()

    with PushService() as service:
        script = SUBSCRIBE % json.dumps(service.subscription)
        phone = Shell.open(
            browser, site.product.url, lambda page: page.add_init_script(script), **PHONE
        )
        page = phone.page
        page.get_by_text("Use a password instead").click()
        page.get_by_label("Username").fill("owner")
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        phone.button("Sign in with password").click()
        expect(phone.composer).to_be_visible()
        devtools = page.context.new_cdp_session(page)
        manifest = devtools.send("Page.getAppManifest")
        assert (manifest["errors"], json.loads(manifest["data"])["display"]) == ([], "standalone")

        registrations = []
        devtools.on("ServiceWorker.workerRegistrationUpdated", lambda e: registrations.append(e))
        devtools.send("ServiceWorker.enable")
        in_sidebar(phone, "Alerts")
        phone.button("Alert this device").click()
        expect(phone.button("Alert this device")).to_be_hidden()
        phone.button("Send a test").click()
        expect(phone.dialog).to_contain_text("The test was sent.")
        assert not serious_faults(phone)
        assert claims_of(service.taken[0], page.evaluate("subscribedWith"))["sub"].endswith(NAME)

        phone.button("Close").click()
        chat = site.new_chat("Fix the cart")
        site.parts["Go"] = steps(CLAUDE.run("touch diary"), Text("Done."))
        site.post(f"/chats/{chat}/messages", text="Go")
        wait_until(lambda: any(news["chat"] == chat for news in service.news), "the push")

        [worker] = page.context.service_workers
        worker.evaluate(RECORD_NOTIFICATIONS)
        [registration] = registrations[-1]["registrations"]
        push = {"origin": site.product.url, "registrationId": registration["registrationId"]}
        devtools.send(
            "ServiceWorker.deliverPushMessage", push | {"data": json.dumps(service.news[-1])}
        )
        assert worker.evaluate(TAP) == ["Fix the cart", "Needs your approval"]
        phone.log.get_by_role("button", name="Allow", exact=True).click()
        phone.wait_for_answer("Done.")

        in_sidebar(phone, "Settings")
        phone.button("Sign out").click()
        expect(page.get_by_label("Token", exact=True)).to_be_visible()
        assert site.get("/webhooks")["webhooks"] == []
        phone.close()


def test_a_webhook_is_added_tried_and_removed(site, open_shell):
    shell = open_shell()
    shell.button("Alerts").click()
    address = shell.dialog.get_by_label("Address of the webhook")
    address.fill("ntfy.sh/mine")
    address.press("Enter")
    expect(shell.dialog.get_by_role("alert")).to_contain_text("must begin with https://")
    expect(address).to_have_value("ntfy.sh/mine")
    with Webhook() as webhook:
        webhook.status = 403
        address.fill(f" {webhook.url} ")
        address.press("Enter")
        shell.button("Send a test").click()
        expect(shell.dialog).to_contain_text("It answered with status 403.")
        assert webhook.tried[0].headers["Click"] == f"{site.product.url}/"
    shell.button("Remove").click()
    expect(shell.dialog).to_contain_text("Alerts go nowhere yet.")


def test_a_chat_on_screen_alerts_only_once_its_user_has_left(site, open_shell):
    shell = open_shell(chat := site.new_chat())
    with Webhook() as webhook:
        webhook.status = 500  # so that the alert waits, however slow the machine
        added = site.post("/webhooks", url=webhook.url)
        shell.page.evaluate("const { now } = Date; Date.now = () => now() + 61_000; 0")
        site.converse(chat, "Hello")
        shell.wait_for_answer("Hello")
        wait_until(lambda: webhook.tried, "the alert")
    shell.page.mouse.move(600, 300)
    wait_until(lambda: states_of_alerts(site, chat) == ["seen"], "the page to say so")
    site.product.api.delete(f"/webhooks/{added['id']}").raise_for_status()


def test_a_chat_at_a_limit_is_set_to_go_on_and_then_handed_over(site, open_shell):
    chat = site.new_chat("At the limit")
    phone = open_shell(chat, **PHONE)
    site.parts["Fix it"] = lambda request: usage_limit(int(time.time()) + 7200)
    site.post(f"/chats/{chat}/messages", text="Fix it")
    expect(phone.log).to_contain_text("Resets")
    assert not serious_faults(phone)
    for press, shown in [
        ("Go on at the reset", "Goes on by itself in 1"),
        ("Do not go on", "Resets"),
        ("Go on at the reset", "Goes on by itself"),
    ]:
        phone.button(press).click()
        expect(phone.log).to_contain_text(shown)

    profile = CODEX.profile(site.product.folder / "codex", site.model.url)
    site.product.api.patch("/agents/codex", json=profile).raise_for_status()
    phone.button("Continue with…").click()
    phone.dialog.get_by_role("combobox").select_option("codex")
    phone.button("Continue").click()
    expect(phone.log).to_contain_text("Taken over from Claude.")
    phone.wait_for_answer("Carry on from where the work stopped.")
    assert site.get(f"/chats/{chat}")["stoppage"] is None
