"""Being away from the real product, with no page open."""

import json
import time
from collections import Counter

import pytest

from tests.support import supervised
from tests.support.model_api.model_script import Text, echo, steps, usage_limit
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.providers.agents import CLAUDE, DUMMY_KEY
from tests.support.receivers import HANGS, Webhook
from tests.support.repositories import make_repository
from tests.support.reviewing import reviews_of, use_repository
from tests.support.site import Site

# Long enough to press and to stop Orca. The test holds even on a machine where it is not.
UNTIL_THE_RESET = 4  # seconds


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ScriptedModel() as model:
        settings = claude_settings(folder, model, signed_in=False)
        # Claude tells of a limit only to a subscriber.
        with Product(folder, settings | {"CLAUDE_CODE_OAUTH_TOKEN": DUMMY_KEY}) as product:
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


def test_each_receiver_gets_one_alert_for_an_approval_even_across_a_restart(
    site, webhook, push_service
):
    with Webhook() as failing, Webhook() as hanging:
        failing.status, hanging.status = 500, HANGS
        added = [site.post("/webhooks", url=each.url) for each in (hanging, failing, webhook)]
        added.append(site.post("/push-subscriptions", **push_service.subscription))
        chat = site.new_chat("Fix the cart")
        site.parts["Go"] = steps(CLAUDE.run("touch diary"), Text("Done."))
        site.post(f"/chats/{chat}/messages", text="Go")
        everyone = (webhook, push_service, failing, hanging)
        wait_until(lambda: all(each.tried for each in everyone), "a try at each")
        [request] = site.get(f"/chats/{chat}/requests")["requests"]
        site.post(f"/requests/{request['id']}/answer", decision="allow")
        wait_until(lambda: len(webhook.taken) == len(push_service.taken) == 2, "the turn's end")

        site.product.kill()
        wait_until(lambda: not site.product.survivors(), "every process to be gone")
        failing.status = hanging.status = 200
        site.product.start()
        for each in everyone:
            wait_until(lambda each=each: len(each.taken) >= 2, "the alerts that were held up")
    for each in added:
        site.product.api.delete(f"/webhooks/{each['id']}").raise_for_status()
    for each in everyone:
        told = sorted((news["event"], news["chat"], news["title"]) for news in each.news)
        assert told == [(event, chat, "Fix the cart") for event in ("approval", "finished")]
        assert "diary" not in json.dumps(each.news)
    assert push_service.news[0]["url"].startswith(f"{site.product.url}/chats/{chat}?at=")


def test_what_a_limit_stopped_goes_on_once_after_a_restart_or_is_handed_over(site):
    use_repository(site, "limited", {"cart.py": "total = 0\n"})
    agents = {"one": "claude", "two": "claude", "three": "codex"}
    chats = {name: site.new_chat(agent=agent) for name, agent in agents.items()}
    handed, reviewed = site.new_chat(), site.new_chat()
    site.converse(handed, "The cart is in cart.py")
    (site.folder_of(reviewed) / "cart.py").write_text("total = 1\n")

    def stopped(chat):
        return wait_until(lambda: site.get(f"/chats/{chat}")["stoppage"], "the limit")

    site.model.script = lambda request: usage_limit(int(time.time()) + 3600)
    site.post(f"/chats/{handed}/messages", text="Now fix it")
    stopped(handed)
    site.model.script = echo
    successor = site.post(f"/chats/{handed}/hand-over", agent="codex")["id"]
    wait_until(lambda: "input" in site.model.requests[-1].body, "Codex to call its model")
    told = "\n".join(site.model.requests[-1].user_texts)
    assert all(each in told for each in ("You said: The cart is in cart.py", "Now fix it"))
    assert site.folder_of(successor) == site.folder_of(handed)

    # All meet the limit together, once the slowest has started.
    waiting, reset = [], []

    def at_the_limit(request):
        waiting.append(request)
        wait_until(lambda: reset, "the others")
        return usage_limit(reset[0])

    site.model.script = at_the_limit
    for name, chat in chats.items():
        site.post(f"/chats/{chat}/messages", text=name)
    site.post(f"/chats/{reviewed}/messages", text="/review")
    wait_until(lambda: len(waiting) == 4, "every agent to call its model")
    reset.append(int(time.time()) + UNTIL_THE_RESET)
    assert all(stopped(chat)["resets_at"] for chat in (*chats.values(), reviewed))

    calls = Counter()

    def after_the_reset(request):
        assert time.time() >= reset[0]
        if supervised.is_review(request):
            calls["review"] += not request.tool_results
            return supervised.passes_at_once(request)
        calls[request.user_texts[0].split()[0]] += 1
        return Text("Carried on.")

    site.model.script = after_the_reset
    for chat in (chats["one"], chats["three"]):  # a press for each account
        assert len(site.post(f"/chats/{chat}/go-on", all=True)["chats"]) == 2
    site.product.stop()
    site.product.start()

    def answered(chat):
        items = site.get(f"/chats/{chat}/items")["items"]
        return "Carried on." in [item["text"] for item in items]

    for chat in chats.values():
        wait_until(lambda chat=chat: answered(chat), "the chat to go on")
    wait_until(lambda: reviews_of(site, reviewed)[-1]["verdict"] == "pass", "the review")
    for chat in (*chats.values(), reviewed):
        wait_until(lambda chat=chat: site.get(f"/chats/{chat}")["status"] == "idle", "rest")
    assert calls == dict.fromkeys([*chats, "review"], 1)
    assert len(reviews_of(site, reviewed)) == 1
