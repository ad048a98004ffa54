import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from review_app.models import Race
from sessions_app.access import Access
from sessions_app.actions import jobs
from sessions_app.actions.chats.journal import BLOCK_SIZE, PREVIEW_CHARACTERS
from sessions_app.models import Chat, Lease, Message, Repository, Worker
from sessions_app.providers import events
from sessions_app.web.chat import transcript
from sessions_app.web.chat.transcript import PAGE_BLOCKS
from sessions_app.web.shell import feed
from tests.support import records
from tests.support.records import hear

MARKUP = '<img src=x hx-get="/logout">'


def words(response):
    return " ".join(strip_tags(response.text).split())


def view(client, chat):
    return client.get(chat.get_absolute_url(), headers={"HX-Request": "true"})


def run_tool(claim, key, kind, subject, **result):
    call = events.ToolCall(kind.title(), kind, subject)
    hear(claim, events.ToolStarted(key, call), events.ToolFinished(key, **{"output": ""} | result))


def test_a_fold_counts_only_what_really_happened(client, chat, claim):
    run_tool(claim, "1", "read", "a.py")
    run_tool(claim, "2", "read", "a.py")
    run_tool(claim, "3", "read", "b.py")
    run_tool(claim, "4", "edit", "a.py", failed=True)
    run_tool(claim, "5", "command", "make", failed=True, exit_code=2)
    assert "Read 2 files, ran 1 command · 2 failed" in words(view(client, chat))


def test_text_from_users_agents_and_tools_stays_text(client, chat, claim):
    call = events.ToolCall(MARKUP, "edit", MARKUP, MARKUP, f"+{MARKUP}", {MARKUP: MARKUP})
    todo = events.ToolCall("Todo", "todo", MARKUP, todos=(events.Todo(MARKUP, "pending"),))
    question = events.Question(MARKUP, (events.Choice(MARKUP, MARKUP),))
    records.send(chat, MARKUP)
    hear(
        claim,
        events.Ready((events.Model(MARKUP, MARKUP),)),
        events.TextFinished("r", "reasoning", MARKUP),
        events.ToolStarted("t", call),
        events.RequestOpened("a", "approval", call, always=MARKUP, tool_key="t"),
        events.ToolFinished("t", MARKUP, failed=True),
        events.ToolStarted("d", todo),
        events.RequestOpened("q", "question", questions=(question,)),
        events.RequestOpened("p", "plan", plan=MARKUP),
        events.Notice("n", MARKUP),
    )
    asking = client.get(chat.get_absolute_url()).text
    hear(claim, events.TurnEnded("failed", events.Failure("provider_error", MARKUP)))
    for page in (asking, client.get(chat.get_absolute_url()).text):
        assert "<img" not in page
        assert page.count("&lt;img") > 15


def test_long_output_is_shown_clipped_and_served_whole_as_plain_text(client, chat, claim):
    output = "x" * PREVIEW_CHARACTERS + "<b>the end"
    run_tool(claim, "1", "command", "make", output=output)
    page = view(client, chat).text
    assert "the end" not in page
    whole = client.get(re.search(r'show-all" href="([^"]+)"', page)[1])
    assert (whole.text, whole["Content-Type"]) == (output, "text/plain; charset=utf-8")


def test_pages_of_a_long_chat_join_up_without_a_gap_or_a_repeat(client, chat, claim):
    said = [f"line-{number}." for number in range(PAGE_BLOCKS * 2 + 5)]
    hear(claim, *(events.TextFinished(text, "assistant", text) for text in said))
    pages = [view(client, chat).text]
    while earlier := re.search(r'data-earlier="\d+" hx-get="([^"]+)"', pages[0]):
        pages.insert(0, client.get(earlier[1]).text)
    assert [page.count('class="answer"') for page in pages] == [25, 40, 20]
    assert re.findall(r"line-\d+\.", "".join(pages)) == said


def test_long_answers_come_a_few_to_a_page_unless_one_is_sought(client, chat, claim):
    said = [f"line-{number}." for number in range(15)]
    hear(claim, *(events.TextFinished(text, "assistant", text + " word" * 4000) for text in said))
    pages = [view(client, chat).text]
    while earlier := re.search(r'data-earlier="\d+" hx-get="([^"]+)"', pages[0]):
        pages.insert(0, client.get(earlier[1]).text)
    assert [page.count('class="answer"') for page in pages] == [4, 5, 5, 1]
    assert re.findall(r"line-\d+\.", "".join(pages)) == said
    reaching = transcript.page(chat, reaching=5)
    assert (min(reaching.blocks), reaching.earlier) == (5, 5)


def test_an_endless_run_of_tools_is_split_into_folds_of_bounded_size(client, chat, claim):
    for number in range(BLOCK_SIZE + 1):
        run_tool(claim, str(number), "command", "true")
    summaries = re.findall(r"Ran \d+ commands?", words(view(client, chat)))
    assert summaries == [f"Ran {BLOCK_SIZE} commands", "Ran 1 command"]


def test_an_approval_for_a_call_far_above_is_asked_at_the_end(client, chat, claim):
    call = events.ToolCall("Bash", "command", "make")
    hear(
        claim,
        events.ToolStarted("t", call),
        events.TextFinished("a", "assistant", "Meanwhile."),
        events.RequestOpened("r", "approval", call, tool_key="t"),
    )
    page = words(view(client, chat))
    assert page.index("Meanwhile.") < page.index("Needs approval")


def test_a_finished_turn_shows_its_tokens_and_its_own_share_of_the_cost(client, chat, claim):
    hear(claim, events.TurnEnded("completed", usage=events.Usage(100, 5, 0.50)))
    records.begin_turn(claim)
    hear(claim, events.TurnEnded("completed", usage=events.Usage(12_340, 56, 0.75)))
    assert re.search(r"\d s 12.3k tokens in, 56 out \$0.25", words(view(client, chat)))


def test_a_chat_whose_worker_is_silent_is_not_shown_as_working(client, chat, claim):
    assert "Working" in words(view(client, chat))
    Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    page = words(view(client, chat))
    assert "Working" not in page
    assert "The worker that runs this chat is not answering." in page
    assert [row.label for row in feed.rows(Access(staff=True)) if row.needs_you] == ["no worker"]


def test_a_message_says_that_it_waits_for_a_worker_and_can_be_withdrawn(client, chat):
    records.send(chat)
    assert not Worker.objects.exists()
    assert "Withdraw Waiting for a worker on laptop." in words(view(client, chat))


def test_a_message_that_its_turn_did_not_take_has_the_cause_beside_it(client, chat, claim):
    message = records.send(chat, "And this")
    Message.objects.filter(id=message.id).update(steer=True)
    Chat.objects.update(catalog={"can_steer": True})
    hear(claim)
    hear(claim, events.NotTaken(str(message.id)))
    assert "Retry Dismiss owner The turn ended before Claude took" in words(view(client, chat))


def test_a_message_that_a_failed_setup_turned_back_needs_you(chat):
    records.send(chat)
    jobs.fail(chat.worktree.jobs.create(kind="setup"), "setup_failed", "It ended with status 3.")
    assert [row.label for row in feed.rows(Access(staff=True)) if row.needs_you] == ["not sent"]


def test_an_unread_chat_has_no_news_to_announce_while_it_goes_on(chat, claim):
    def has_news():
        [row] = feed.rows(Access(staff=True))
        assert row.chat.unread
        return row.has_news

    hear(claim, events.TurnEnded("completed"))
    assert has_news()
    message = records.send(chat)
    assert not has_news()
    hear(claim)
    hear(claim, events.Acknowledged(str(message.id)), events.TurnStarted())
    assert not has_news()
    hear(claim, events.RequestOpened("p", "plan", plan="Do it"))
    assert has_news()


def test_a_turns_time_counts_from_the_writing_of_its_message(client, chat, claim):
    Message.objects.update(written_at=timezone.now() - timedelta(hours=2))
    hear(claim, events.TurnEnded("stopped"))
    assert "Stopped 2 h" in words(view(client, chat))


def test_a_chat_needs_only_those_who_may_operate_it(chat, claim):
    hear(claim, events.RequestOpened("p", "plan", plan="Do it"))
    here = frozenset([chat.worktree.repository_id])
    assert "Needs you ·" in feed.draw(feed.Overview(Access(viewed=here, operated=here)))
    assert "Needs you ·" not in feed.draw(feed.Overview(Access(viewed=here)))


@pytest.mark.parametrize("commit", ["", "1a"])
def test_the_page_for_a_bare_repository_with_no_worktree_starts_work_in_it(client, chat, commit):
    bare = records.make_repository("mirror", kind="bare")
    Repository.objects.filter(id=bare.id).update(suggested={"commit": commit})
    page = client.get("/", {"repository": bare.id}).text
    assert re.findall(r'value="(\w+:[\w-]+)"[^>]* selected', page) == [f"repository:{bare.id}"]


def test_an_unknown_chat_is_a_404_inside_the_shell(client):
    response = client.get(f"/chats/{uuid4()}")
    assert response.status_code == 404
    assert "There is no such chat. It may have been deleted." in words(response)


def test_the_sidebar_takes_as_many_queries_for_many_chats_as_for_one(claim):
    with CaptureQueriesContext(connection) as for_one:
        feed.draw(feed.Overview(Access(staff=True)))
    for name in "abcde":
        other = records.make_chat(records.make_worktree(records.make_repository(name)))
        other_claim = records.make_ready(other)
        records.begin_turn(other_claim)
        hear(other_claim, events.TurnEnded("failed"))
    with CaptureQueriesContext(connection) as for_many:
        assert "Needs you · 5" in feed.draw(feed.Overview(Access(staff=True)))
    assert len(for_many) == len(for_one)


def test_an_old_chat_that_needs_you_stays_in_the_sidebar(monkeypatch, chat, claim):
    monkeypatch.setattr(feed, "RECENT_CHATS", 1)
    hear(claim, events.RequestOpened("p", "plan", plan="Do it"))
    _dropped, newest = records.make_chat(), records.make_chat()
    assert [row.chat for row in feed.rows(Access(staff=True))] == [newest, chat]


def test_fenced_code_in_a_message_is_shown_as_code(client, chat, claim):
    hear(claim, events.TurnEnded("completed"))
    records.begin_turn(claim, "See:\n````py\n```\n<b>\n````\n*Why?*\n```\nopen")
    assert "See:\n<code>```\n&lt;b&gt;\n</code>*Why?*\n```\nopen" in view(client, chat).text


def test_our_commands_are_offered_first_and_the_agents_private_ones_never(client, chat):
    reported = [{"name": name, "description": ""} for name in ("__own", "clear", "re", "recap")]
    Chat.objects.update(catalog={"commands": reported})

    def offered(typed):
        route = f"/suggestions/worktrees/{chat.worktree_id}/commands"
        return words(client.get(route, {"agent": "claude", "q": typed}))

    assert re.findall(r"/([a-z_]+)", offered("")) == ["review", "task", "clear", "re", "recap"]
    assert re.findall(r"/([a-z_]+)", offered("re")) == ["re", "review", "recap"]


def test_where_an_agent_has_never_run_it_offers_what_it_did_in_that_repository(client, chat):
    def catalog(name):
        model = {"value": name, "label": f"Model {name}", "efforts": []}
        return {"models": [model], "commands": [{"name": name, "description": ""}]}

    def offered_in(chat):
        route = f"/suggestions/worktrees/{chat.worktree_id}/commands"
        commands = words(client.get(route, {"agent": chat.agent, "q": "from"}))
        return re.findall(r"(?:/|Model )(from_\w+)", f"{commands} {words(view(client, chat))}")

    repository = chat.worktree.repository
    beside, other = (records.make_chat(records.make_worktree(repository)) for _ in range(2))
    Chat.objects.filter(id=beside.id).update(catalog=catalog("from_beside"))
    assert offered_in(chat) == ["from_beside"] * 2
    assert offered_in(records.make_chat(chat.worktree, agent="codex")) == []
    elsewhere = records.make_worktree(records.make_repository("elsewhere"))
    assert offered_in(records.make_chat(elsewhere)) == []

    Chat.objects.filter(id=records.make_chat(chat.worktree).id).update(catalog=catalog("from_here"))
    Chat.objects.filter(id=other.id).update(catalog=catalog("from_other"))
    assert offered_in(chat) == ["from_here"] * 2


@pytest.mark.parametrize(("agent", "offered"), [("claude", True), ("opencode", False)])
def test_forks_and_the_terminal_are_offered_only_if_the_agent_has_them(client, agent, offered):
    chat = records.make_chat(agent=agent)
    message = records.begin_turn(records.make_ready(chat))
    Message.objects.filter(id=message.id).update(agent_ref="first")
    shown = words(view(client, chat))
    assert "Rewind to here" in shown
    for control in ("Fork…", "Fork from here", "Continue in a terminal…"):
        assert (control in shown) == offered


def test_the_addresses_that_a_worker_writes_by_hand_are_those_of_the_pages():
    id_ = uuid4()
    assert Chat(id=id_).get_absolute_url() == reverse("chat", args=[id_])
    assert Race(id=id_).get_absolute_url() == reverse("race", args=[id_])
    assert (reverse("new_chat"), reverse("automations")) == ("/", "/automations")
