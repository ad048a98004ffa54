"""What becomes of a prompt whose request is refused, lost, late or overtaken by a move."""

import pytest
from playwright.sync_api import expect

from sessions_app.rules.messages import MAX_CHARACTERS
from tests.support.browser import Shell
from tests.support.chats import Chat
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.races import (
    LEDGER,
    SEND,
    Held,
    Wire,
    lose_answer,
    record_writes,
    refuse,
    stop_clock,
    until,
)

STORAGE_FAULTS = {
    "full": """Storage.prototype.setItem = () => {
      throw new DOMException("Full", "QuotaExceededError");
    }""",
    "blocked": """for (const name of ["localStorage", "sessionStorage"]) {
      Object.defineProperty(window, name, {
        get() { throw new DOMException("Denied", "SecurityError"); },
      });
    }""",
    "corrupt": """{
      const rubbish = ["{", "null", '{"value":null}', '{"value":{"text":1}}', '{"value":[]}'];
      let reads = 0;
      Storage.prototype.getItem = () => rubbish[reads++ % rubbish.length];
      localStorage.setItem("orca:1:outbox:left-over", "");
    }""",
}


@pytest.fixture
def a(site):
    return Chat(site, "Apple")


@pytest.fixture
def b(site):
    return Chat(site, "Birch")


@pytest.fixture
def shell(a, b, open_shell):
    return open_shell(a.id, stop_clock)


@pytest.fixture
def wired(a, b, open_shell):
    wires = []
    shell = open_shell(a.id, lambda page: (stop_clock(page), wires.append(Wire(page))))
    until(shell.page, lambda: any('"regions"' in piece for piece in wires[0].pieces), "a frame")
    return shell, wires[0]


def complaint(shell):
    return shell.page.locator("#composer-error")


def pending(shell):
    return shell.page.locator("[data-pending]")


def arrive_late(site, chat, body):
    site.post(f"{chat.path}/messages", **body)


def test_an_answer_that_comes_after_a_move_touches_only_the_source(a, b, shell):
    sends = Held(shell.page, SEND)
    shell.send("accepted behind my back")
    send = sends.last()
    answer = send.fetch()
    b.visit(shell)
    shell.composer.fill("for Birch")
    send.fulfill(response=answer)
    expect(shell.log).not_to_contain_text("behind my back")
    a.visit(shell)
    shell.wait_for_answer("You said: accepted behind my back")
    expect(pending(shell)).to_have_count(0)
    expect(shell.composer).to_have_value("")
    b.visit(shell)
    expect(shell.composer).to_have_value("for Birch")
    assert (a.sent(), b.sent()) == (["accepted behind my back"], [])


def test_the_server_refuses_a_send_from_a_view_that_was_left_and_a_new_view_may_send_it(
    a, b, wired
):
    shell, wire = wired
    sends = Held(shell.page, SEND)
    shell.send("too late")
    send = sends.last()
    b.visit(shell)
    until(shell.page, lambda: any("Birch</h1>" in piece for piece in wire.pieces), "its frame")
    with shell.page.expect_response("**/messages") as answer:
        send.continue_()
    assert answer.value.json()["code"] == "attachment_detached"
    expect(shell.composer).to_have_value("")
    expect(complaint(shell)).to_be_hidden()
    expect(shell.page.locator("#toast")).to_contain_text("was not sent")
    expect(shell.sidebar.locator(f"#chat-{a.id}").get_by_text("not sent")).to_be_visible()

    a.visit(shell)
    expect(complaint(shell)).to_contain_text("You had left this chat")
    assert a.sent() == []
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: too late")
    expect(complaint(shell)).to_be_hidden()
    assert (a.sent(), b.sent()) == (["too late"], [])


def test_an_unknown_refusal_is_shown_and_not_repeated_and_prompts_return_in_order(shell):
    sends = Held(shell.page, SEND)
    shell.send("one")
    shell.send("two")
    shell.composer.fill("three")
    refuse(sends.next(), "The moon is in the wrong phase.")
    expect(complaint(shell)).to_have_text("The moon is in the wrong phase.")
    expect(shell.composer).to_have_value("one\n\ntwo\n\nthree")
    shell.page.clock.run_for(7000)
    shell.page.reload()
    expect(shell.composer).to_have_value("one\n\ntwo\n\nthree")
    assert len(sends.routes) == 1


def test_a_send_that_a_full_disk_refuses_keeps_its_draft_for_later(shell, a):
    sends = Held(shell.page, SEND)
    shell.send("no room")
    refusal = {"code": "storage_unavailable", "message": "The disk is full."}
    sends.last().fulfill(status=503, json=refusal)
    expect(complaint(shell)).to_have_text("The disk is full.")
    expect(shell.composer).to_have_value("no room")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: no room")
    assert a.sent() == ["no room"]


def test_a_later_prompts_failure_is_not_hidden_by_an_earlier_ones(shell):
    sends, ledger = Held(shell.page, SEND), Held(shell.page, LEDGER)
    shell.send("earlier")
    sends.next().abort()
    ledger.last().abort()
    shell.send("later")
    refuse(sends.next(), "The later one was refused.")
    expect(shell.composer).to_have_value("later")
    shell.page.clock.run_for(3000)
    expect(shell.composer).to_have_value("earlier\n\nlater")
    expect(complaint(shell)).to_have_text("The later one was refused.")


def test_a_prompt_written_before_the_conversation_was_cleared_comes_back(site, a, shell):
    sends = Held(shell.page, SEND)
    shell.send("as I said above")
    send = sends.last()
    site.post(f"{a.path}/messages", text="/clear")
    expect(shell.log).to_contain_text("Conversation cleared")
    send.continue_()
    expect(complaint(shell)).to_contain_text("was just cleared")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: as I said above")
    assert a.sent() == ["/clear", "as I said above"]


def test_a_message_that_is_too_long_keeps_its_draft(a, shell):
    shell.composer.evaluate(
        """(field, length) => {
          field.style.display = "none"; // laying out so much text takes seconds
          field.value = "x".repeat(length);
          field.dispatchEvent(new Event("input"));
          field.form.requestSubmit();
        }""",
        MAX_CHARACTERS + 1,
    )
    expect(complaint(shell)).to_contain_text("this one has 1,000,001")
    assert shell.page.evaluate("document.forms.composer.text.value.length") == MAX_CHARACTERS + 1
    assert a.sent() == []


def test_after_a_lost_answer_the_ledger_says_that_it_was_accepted(a, wired):
    shell, wire = wired
    wire.tamper = lambda piece: []
    sends, ledger = Held(shell.page, SEND), Held(shell.page, LEDGER)
    shell.send("did it arrive?")
    lose_answer(sends.next())
    question = ledger.last()
    expect(pending(shell)).to_contain_text("Checking whether this was sent")
    question.continue_()
    expect(pending(shell)).to_contain_text("Accepted")
    expect(shell.composer).to_have_value("")
    assert (len(sends.routes), a.sent()) == (1, ["did it arrive?"])


def test_the_complaint_goes_when_its_prompt_is_deleted(a, shell):
    sends = Held(shell.page, SEND)
    shell.send("never mind")
    sends.last().abort()
    expect(complaint(shell)).to_contain_text("did not reach Orca")
    shell.composer.fill("")
    expect(complaint(shell)).to_be_hidden()


def test_a_prompt_that_came_back_is_not_doubled_by_its_late_first_request(site, a, shell):
    sends = Held(shell.page, SEND)
    shell.send("only once")
    first = sends.last()
    first.abort()
    expect(complaint(shell)).to_contain_text("did not reach Orca")
    expect(pending(shell)).to_have_count(0)
    shell.page.reload()
    expect(shell.composer).to_have_value("only once")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: only once")
    arrive_late(site, a, first.request.post_data_json)
    assert a.sent() == ["only once"]


def test_a_prompt_that_came_back_leaves_the_composer_when_its_own_request_arrives(site, a, shell):
    sends = Held(shell.page, SEND)
    shell.send("merely late")
    first = sends.last()
    shell.composer.fill("newer typing")
    first.abort()
    expect(shell.composer).to_have_value("merely late\n\nnewer typing")
    site.post(f"{a.path}/messages", text="merely late")  # the same words, but another message
    shell.wait_for_answer("You said: merely late")
    expect(shell.composer).to_have_value("merely late\n\nnewer typing")
    arrive_late(site, a, first.request.post_data_json)
    expect(shell.composer).to_have_value("newer typing")


@pytest.mark.parametrize("arrived", [True, False])
def test_a_reload_with_a_request_in_flight_asks_and_does_not_repeat(arrived, a, wired):
    shell, wire = wired
    wire.tamper = lambda piece: []
    text = f"in flight, {arrived}"
    sends = Held(shell.page, SEND)
    shell.send(text)
    send = sends.next()
    if arrived:
        send.fetch()
    with shell.page.expect_response("**/operations/*"):
        shell.page.reload()
    wire.tamper = lambda piece: [piece]
    expect(pending(shell)).to_have_count(0)
    expect(shell.composer).to_have_value("" if arrived else text)
    assert (len(sends.routes), a.sent()) == (1, [text] * arrived)


@pytest.mark.firefox
def test_a_duplicated_tab_does_not_take_over_a_request_in_flight(a, shell):
    sends = Held(shell.page, SEND)
    shell.send("mine")
    send = sends.last()
    with shell.page.expect_popup() as opened:
        shell.page.evaluate("void open(location.href)")  # with a copy of the session storage
    copy = Shell(opened.value)
    copy.faults = shell.faults
    expect(copy.page.locator("#composer")).to_have_attribute("aria-busy", "false")
    assert copy.page.evaluate(
        "!document.querySelector('[data-pending]') && !document.forms.composer.text.value"
    )
    send.continue_()
    copy.wait_for_answer("You said: mine")
    assert a.sent() == ["mine"]


def test_a_withdrawn_prompt_comes_back_even_if_the_answer_is_lost(a, shell):
    pause = a.begin_turn("keep busy")
    shell.send("on second thoughts")
    withdrawals = Held(shell.page, r"/api/v1/messages/[^/]+/withdraw")
    shell.page.locator(".queue").get_by_role("button", name="Withdraw").click()
    lose_answer(withdrawals.last())
    expect(shell.composer).to_have_value("on second thoughts")
    pause.release()


def test_a_closed_tabs_prompt_that_did_arrive_leaves_no_row_in_another(a, open_shell):
    staying = open_shell(a.id, stop_clock)
    closing = Shell(staying.page.context.new_page())
    closing.faults = staying.faults
    Wire(closing.page).tamper = lambda piece: []
    closing.page.goto(staying.page.url)
    sends = Held(closing.page, SEND)
    closing.send("my last words")
    sends.next().fetch()
    closing.page.close()
    staying.wait_for_answer("You said: my last words")
    staying.page.clock.set_system_time(staying.page.evaluate("Date.now() / 1000") + 61)
    with staying.page.expect_response("**/operations/*"):
        staying.page.clock.resume()
    expect(pending(staying)).to_have_count(0)
    expect(staying.composer).to_have_value("")


@pytest.mark.firefox
def test_drafts_and_folds_outlast_a_reload_and_never_reach_the_server(site, a, b, wired):
    shell, wire = wired
    site.parts["look"] = steps(ToolUse("Bash", {"command": "ls"}), Text("Looked."))
    site.converse(a.id, "look")
    shell.wait_for_answer("Looked.")
    writes = record_writes(shell.page)
    fold = shell.log.locator("details.fold").last
    fold.locator("> summary").click()
    shell.composer.fill("private to Apple")
    b.visit(shell)
    shell.page.reload()
    expect(shell.composer).to_have_value("")
    a.visit(shell)
    expect(shell.composer).to_have_value("private to Apple")
    expect(fold).to_have_attribute("open", "")
    assert writes == []
    assert not any(word in str(wire.wishes) for word in ("fold", "private"))


@pytest.mark.parametrize("fault", STORAGE_FAULTS)
def test_the_shell_works_with_storage_that_is(fault, a, b, open_shell):
    shell = open_shell(a.id, lambda page: page.add_init_script(STORAGE_FAULTS[fault]))
    shell.composer.fill(f"storage is {fault}")
    b.visit(shell)
    expect(shell.composer).to_have_value("")
    a.visit(shell)
    shell.composer.press("Enter")
    shell.wait_for_answer(f"You said: storage is {fault}")
