"""A name that no list has: with a real agent, and then each way in which a card is settled."""

import os

import pytest
from django.urls import reverse

from sessions_app.actions.chats import controls, domain_cards, requests
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings
from sessions_app.actions.worktrees.commands import change_repository
from sessions_app.models import Chat, Repository, Request
from sessions_app.providers import events
from sessions_app.rules.domains import Domain, Verdict
from sessions_app.runtime.sandbox.folders import SandboxFolder
from tests.sandbox.network_support import PATIENCE, connect, get, head, resolved, rest, say
from tests.support import records
from tests.support.model_api.model_script import Text, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE, CODEX
from tests.support.refusals import refused
from tests.support.registry import GREETING, Registry

__all__ = ["resolved"]


@pytest.mark.parametrize("agent", [CLAUDE])
def test_connections_wait_for_the_users_answer(agent_host, agent, model, resolved):
    host, folder = agent_host.worker_host, agent_host.folder
    chat = agent_host.new_chat(permission_mode="sandbox")
    loopback = SandboxFolder.of(host.config, chat.row.worktree_id).loopback
    os.mkfifo(folder / "pipe")

    def allow(*names):
        change_repository(host.requester, host.repository.id, {"allowed_domains": list(names)})

    def ask(name, how=connect):
        return say(loopback.connect(port), how(f"{name}.test:{site.port}"))

    with Registry() as site:
        fetch = f"curl -sS http://once.test:{site.port}"
        model.script = steps(
            agent.run(f"{fetch}; {fetch}; echo $https_proxy > pipe; cat pipe"), Text("Done")
        )
        allow(site.domain)
        chat.send("go")
        card = agent_host.request(chat)
        assert (card.kind, chat.shown["status"]) == ("domain", "needs_input")
        assert "once.test" not in resolved
        agent_host.answer(chat, "allow")
        port = int((folder / "pipe").read_text().rpartition(":")[2])
        once = ask("once")
        assert "200" in head(once)

        several = [ask("denied") for _ in range(5)]
        agent_host.answer(chat, "deny")
        assert all("The user denied it" in rest(line) for line in [*several, ask("denied")])

        always = ask("always")
        agent_host.answer(chat, "allow_always")
        assert "200" in head(always)

        elsewhere = ask("settings")
        agent_host.request(chat)
        allow(*Repository.objects.get().allowed_domains, f"settings.test:{site.port}")
        assert "200" in head(elsewhere)

        private = say(loopback.connect(port), connect("private.test:443"))
        agent_host.answer(chat, "allow_always")
        assert "private address" in rest(private)

        late = ask("late")
        agent_host.request(chat)
        (folder / "pipe").write_text("")
        chat.wait_for(status="idle")
        assert "has not answered" in rest(late)
        assert rest(once) == ""
        assert "403" in rest(ask("once"))
        assert rest(say(always, get("/", "Connection: close"))).endswith(GREETING)

        chat.archive()
        chat.wait_until_at_rest()
        assert rest(elsewhere) == ""
        with pytest.raises(ConnectionRefusedError):
            ask("always")
        allow()
        wait_until(lambda: not leads_anywhere(loopback, site.port), "the bridge to go")
    assert GREETING * 2 in chat.items("tool")[0].data["output"]
    assert "add localhost:443 to the allowed domains" in " ".join(chat.texts("status"))
    cards = Request.objects.order_by("item__seq")
    assert [(each.item.data["host"][:-5], each.decision) for each in cards] == [
        *[("once", "allow"), ("denied", "deny"), ("always", "allow_always")],
        *[("settings", "allow_always"), ("private", "allow_always"), ("late", "")],
    ]


@pytest.mark.parametrize("agent", [CODEX])
def test_a_card_and_a_notice_come_below_their_command(agent_host, agent, model, monkeypatch):
    monkeypatch.setattr("sessions_app.runtime.provider.domain_cards.CALL_PATIENCE", PATIENCE)
    chat = agent_host.new_chat(permission_mode="sandbox")
    with Registry() as site:
        fetches = [agent.run(f"curl --noproxy '' {url}") for url in (site.url, "http://a.test")]
        model.script = steps(*fetches, Text("Done"))
        chat.send("go")
        agent_host.answer(chat, "deny")
        chat.wait_for(status="idle")
    kinds = list(chat.row.items.order_by("seq").values_list("kind", flat=True))
    assert kinds[-6:] == ["tool", "status", "tool", "request", "assistant", "turn"]


def leads_anywhere(loopback, port):
    try:
        loopback.connect(port).close()
    except ConnectionError:
        return False
    return True


class Asking:
    def __init__(self):
        self.chat = records.make_chat()
        self.claim = records.make_ready(self.chat)
        self.user = Requester(records.make_user())

    def __call__(self, name="a.test", patience=1000):
        return domain_cards.verdict_on(self.claim, Domain(name, 443), patience).verdict

    def answer(self, decision):
        requests.answer(self.user, Request.objects.latest("item__seq").id, decision, {}, "")

    def end_turn(self):
        records.hear(self.claim, events.TurnEnded("completed"))

    @property
    def status(self):
        return Chat.objects.get().status


@pytest.fixture
def asking(db):
    return Asking()


@pytest.mark.parametrize(("decision", "verdict"), [("allow", "ONCE"), ("deny", "DENIED")])
def test_an_answer_holds_for_its_turn_alone(asking, decision, verdict):
    records.begin_turn(asking.claim)
    assert (asking(), asking()) == (Verdict.WAITING, Verdict.WAITING)
    asking.answer(decision)
    assert (asking(), asking.status) == (Verdict[verdict], "working")
    asking.end_turn()
    assert asking() is Verdict.UNASKED
    records.begin_turn(asking.claim)
    assert (asking(), Request.objects.count()) == (Verdict.WAITING, 2)


@pytest.mark.parametrize("how", ["time", "stop", "background", "worker lost", "between turns"])
def test_a_card_that_nobody_answers_frees_the_chat_and_can_be_allowed_later(asking, how, client):
    if how != "between turns":
        records.begin_turn(asking.claim)
    asking()
    if how == "time":
        assert asking(patience=0) is asking() is Verdict.UNANSWERED
    elif how == "stop":
        controls.stop_chat(asking.user, asking.chat.id, False)
        assert asking("b.test") is Verdict.UNANSWERED
        records.hear(asking.claim, events.TurnEnded("stopped"))
    elif how == "background":
        records.hear(asking.claim, events.BackgroundTasks(1))
        asking.end_turn()
    elif how == "worker lost":
        endings.settle(asking.claim, endings.Ending(), endings.Evidence.NONE)
    assert asking.status == ("working" if how == "time" else "idle")
    client.force_login(asking.user.user)
    page = client.get(reverse("chat", args=[asking.chat.id])).text
    assert "Allow for this repository" in page
    assert "Allow once" not in page
    with refused("request_stale"):
        asking.answer("allow")
    asking.answer("allow_always")
    assert Repository.objects.get().allowed_domains == ["b.test" if how == "stop" else "a.test"]


def test_only_a_new_card_in_a_turn_waits_for_a_call(asking):
    def waits():
        return domain_cards.call_may_follow(asking.claim, Domain("a.test", 443))

    assert not waits()
    records.begin_turn(asking.claim)
    assert waits()
    asking()
    assert not waits()


def test_cards_are_bounded(asking):
    records.begin_turn(asking.claim)
    verdicts = [asking(f"n{n}.test") for n in range(domain_cards.MOST_IN_A_TURN + 2)]
    assert verdicts.count(Verdict.WAITING) == domain_cards.MOST_OPEN
    assert Request.objects.count() == domain_cards.MOST_IN_A_TURN
