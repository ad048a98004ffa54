"""Moving between chats, with loads held back, failed and timed out."""

import pytest
from playwright.sync_api import expect

from tests.support.chats import Chat
from tests.support.races import CHAT_PAGE, Held, Wire, record_writes, stop_clock, until


@pytest.fixture
def chats(site):
    return [Chat(site, title) for title in ("Apple", "Birch", "Cedar")]


@pytest.fixture
def shell(chats, open_shell):
    return open_shell(chats[0].id, stop_clock)


def loaded(loads):
    return [route.request.url.rpartition("/")[2] for route in loads.routes]


def test_no_way_of_leaving_or_returning_disturbs_a_turn(site, chats, shell):
    a, b, _ = chats
    pause = a.begin_turn("work through it all")
    asked = len(site.model.requests)
    writes = record_writes(shell.page.context)
    shell.composer.fill("not yet")
    b.visit(shell)
    shell.page.go_back()
    a.expect_on(shell)
    shell.page.go_forward()
    b.expect_on(shell)
    shell.page.keyboard.press("Control+k")
    shell.page.get_by_role("combobox", name="Search").fill("Apple")
    shell.page.keyboard.press("Enter")
    a.expect_on(shell)
    shell.page.reload()
    shell.page.keyboard.press("Control+Shift+O")
    expect(shell.page.get_by_role("heading", level=1)).to_have_text("Board")
    shell.page.goto(site.product.url + a.path)
    other = shell.another_tab()
    shell.page.close()

    pause.release()
    other.wait_for_answer("Begun and ended.")
    expect(other.composer).to_have_value("not yet")
    assert (writes, a.sent(), b.sent()) == ([], ["work through it all"], [])
    assert len(site.model.requests) == asked


def test_the_source_stays_live_until_everything_changes_in_one_step(chats, shell):
    a, b, _ = chats
    b.visit(shell)
    shell.composer.fill("for Birch")
    a.visit(shell)
    pause = a.begin_turn("stay live")
    loads = Held(shell.page, CHAT_PAGE)
    b.click(shell)
    shell.composer.fill("for Apple")
    shell.page.evaluate("""() => {
      window.seen = new Set();
      const look = () => seen.add([
        location.pathname, document.title.match(/[A-Z]\\w+/),
        document.querySelector("h1").textContent, document.querySelector("textarea").value,
      ].join());
      new MutationObserver(look).observe(document, { subtree: true, childList: true });
    }""")
    pause.release()
    shell.wait_for_answer("Begun and ended.")
    loads.next().continue_()
    b.expect_on(shell)
    assert shell.page.evaluate("[...seen]") == [
        f"{a.path},Apple,Apple,for Apple",
        f"{b.path},Birch,Birch,for Birch",
    ]


def test_one_load_is_in_flight_and_only_the_last_wish_is_ever_watched(site, chats, open_shell):
    a, b, c = chats
    wires = []
    shell = open_shell(a.id, lambda page: (stop_clock(page), wires.append(Wire(page))))
    [wire] = wires
    until(shell.page, lambda: wire.wished("watch"), "the socket")
    loads = Held(shell.page, r"/(chats/[^/]+)?$")
    b.click(shell)
    shell.page.get_by_role("link", name="New chat").click()
    c.click(shell)
    first = loads.next()
    assert loaded(loads) == [b.id]
    first.continue_()
    second = loads.next()
    a.expect_on(shell)
    second.continue_()
    c.expect_on(shell)
    until(shell.page, lambda: len(wire.wished("watch")) > 1, "the next watch")
    assert loaded(loads) == [b.id, c.id]
    assert [wish["chat"] for wish in wire.wished("watch")] == [a.id, c.id]
    assert len(wire.sockets) == 1


@pytest.mark.parametrize("first_load", ["works", "fails", "times out"])
def test_there_back_and_there_again_loads_a_second_time_only_after_a_failure(
    first_load, chats, shell
):
    a, b, _ = chats
    loads = Held(shell.page, CHAT_PAGE)
    for chat in (b, a, b):
        chat.click(shell)
    first = loads.next()
    assert loaded(loads) == [b.id]
    if first_load == "works":
        first.continue_()
    elif first_load == "fails":
        first.abort()
    else:
        shell.page.clock.fast_forward(11_000)
    if first_load != "works":
        loads.next().continue_()
    b.expect_on(shell)
    assert loaded(loads) == [b.id] * (1 if first_load == "works" else 2)


def test_after_a_failed_load_the_source_can_send_and_another_try_is_offered(chats, shell):
    a, b, _ = chats
    loads = Held(shell.page, CHAT_PAGE)
    b.click(shell)
    loads.last().fulfill(status=503, body="<h1>Service unavailable</h1>")
    expect(shell.page.locator("#toast")).to_contain_text("could not be opened")
    assert shell.page.url.endswith(a.path)
    shell.send("still here")
    shell.wait_for_answer("You said: still here")
    shell.button("Try again").click()
    b.expect_on(shell)
    assert (a.sent(), b.sent()) == (["still here"], [])


def test_a_failed_back_restores_the_address_and_can_be_pressed_again(chats, shell):
    a, b, _ = chats
    b.visit(shell)
    loads = Held(shell.page, CHAT_PAGE)
    shell.page.go_back()
    loads.last().abort()
    expect(shell.button("Try again")).to_be_visible()
    assert shell.page.evaluate("location.pathname") == b.path
    shell.page.go_back()
    a.expect_on(shell)


def test_forward_calls_off_a_back_that_is_still_loading(chats, shell):
    a, b, c = chats
    b.visit(shell)
    loads = Held(shell.page, CHAT_PAGE)
    shell.page.go_back()
    overtaken = loads.last()
    shell.page.go_forward()
    shell.settled()
    overtaken.continue_()
    c.visit(shell)
    for chat in (b, a):
        shell.page.go_back()
        chat.expect_on(shell)


def test_a_draft_that_another_tab_sends_leaves_this_one(chats, shell):
    shell.composer.fill("only once")
    other = shell.another_tab()
    expect(other.composer).to_have_value("only once")
    other.composer.press("Enter")
    other.wait_for_answer("You said: only once")
    expect(shell.composer).to_have_value("")


def test_one_tabs_move_and_typing_leave_another_alone(chats, shell):
    a, b, _ = chats
    other = shell.another_tab()
    other.composer.fill("from the other tab")
    shell.composer.fill("from this tab")
    other.page.reload()
    expect(other.composer).to_have_value("from the other tab")
    b.visit(shell)
    loads = Held(shell.page, CHAT_PAGE)
    a.click(shell)
    other.composer.press("Enter")
    other.wait_for_answer("You said: from the other tab")
    loads.last().continue_()
    expect(shell.composer).to_have_value("from this tab")
    assert a.sent() == ["from the other tab"]


def test_a_draft_is_there_once_after_coming_back_from_another_page(site, shell):
    shell.composer.press_sequentially("once")
    shell.page.goto(f"{site.product.url}/login")
    shell.page.go_back()
    expect(shell.page.locator("#composer")).to_have_attribute("aria-busy", "false")
    expect(shell.composer).to_have_value("once")


def test_a_press_moves_and_its_release_changes_nothing(chats, shell):
    a, b, _ = chats
    loads = Held(shell.page, CHAT_PAGE)
    shell.page.locator(f"#chat-{b.id}").hover()
    shell.page.mouse.down()
    shell.page.keyboard.type("for ")
    loads.next().continue_()
    b.expect_on(shell)
    shell.page.mouse.up()
    shell.page.keyboard.type("Birch")
    expect(shell.composer).to_have_value("for Birch")
    assert loaded(loads) == [b.id]
    shell.page.go_back()
    loads.next().continue_()
    a.expect_on(shell)

    shell.page.locator(f"#chat-{b.id}").dblclick()
    shell.page.keyboard.type(", twice")
    loads.last().continue_()
    expect(shell.composer).to_have_value("for Birch, twice")
    shell.composer.blur()
    b.click(shell)
    expect(shell.composer).to_be_focused()

    shell.page.set_viewport_size({"width": 600, "height": 800})
    shell.button("Show chats").click()
    shell.page.locator(f"#chat-{a.id}").click(delay=300)
    a.expect_on(shell)
    expect(shell.composer).to_be_focused()
