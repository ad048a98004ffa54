"""The page and its socket, when frames, the connection or the server let it down."""

import os
import random
import re
import signal
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import Shell
from tests.support.chats import Chat
from tests.support.fresh_load import expect_same_as_fresh_load
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import Product, claude_settings
from tests.support.races import Wire, stop_clock, until
from tests.support.repositories import make_repository

PARAGRAPHS = [f"Part {number}, with `code`.\n\n- one\n- two\n\n" for number in range(25)]


@pytest.fixture
def chat(site):
    return Chat(site, "Apple")


@pytest.fixture
def open_wired(chat, open_shell):
    def open_(prepare=lambda page: None):
        wires = []
        shell = open_shell(chat.id, lambda page: (prepare(page), wires.append(Wire(page))))
        until(shell.page, lambda: any('"regions"' in piece for piece in wires[0].pieces), "a frame")
        return shell, wires[0]

    return open_


def banner(shell):
    return shell.page.get_by_text("The connection to Orca is lost")


def another_release(piece):
    return [piece.replace('{"v":"', '{"v":"newer than ', 1)]


def test_frames_lost_repeated_and_reordered_end_in_what_a_fresh_load_shows(site, chat, open_wired):
    shell, wire = open_wired()
    dice, delayed = random.Random(1), []

    def tamper(piece):
        fate = dice.choice(["lost", "repeated", "delayed", "fine", "fine", "fine"])
        if fate == "delayed":
            delayed.append(piece)
        if fate in ("lost", "delayed"):
            return []
        arriving = [piece] * (2 if fate == "repeated" else 1) + delayed
        delayed.clear()
        return arriving

    wire.tamper = tamper
    site.parts["ramble"] = steps(
        [Text(*PARAGRAPHS, delay=0.03), ToolUse("Bash", {"command": "ls"})],
        Text(*PARAGRAPHS, "The end.", delay=0.03),
    )
    shell.send("ramble")

    def has_ended():
        items = chat.items()
        return items[-1:] and items[-1]["kind"] == "turn" and "The end." in items[-2]["text"]

    # Once the chat is quiet only heartbeats reveal a loss, and each lost one would cost 4 seconds.
    until(shell.page, has_ended, "the turn's end")
    wire.tamper = lambda piece: [piece]
    shell.wait_for_answer("The end.")
    expect_same_as_fresh_load(shell)
    assert len(wire.wished("watch")) > 1


def test_a_lost_last_frame_is_noticed_with_no_reconnection(chat, open_wired):
    shell, wire = open_wired(stop_clock)
    pause = chat.begin_turn("end unseen")
    shell.wait_for_status("working")
    wire.tamper = lambda piece: []
    wire.pieces.clear()
    pause.release()
    until(shell.page, lambda: any(r"status=\"idle" in piece for piece in wire.pieces), "the end")
    wire.tamper = lambda piece: [piece]
    shell.wait_for_answer("Begun and ended.")
    assert len(wire.sockets) == 1


def test_a_frame_of_several_megabytes_arrives_whole(site, open_shell):
    # Each quotation mark is drawn as six characters, so the frame is large and the text is not.
    line, count = '"' * 99 + "é\n", 6000
    site.parts["dump"] = steps(Text(f"{line * count}Dumped."))
    marks = []

    def note(piece):
        marks.append(piece[0])

    def listen(page):
        stop_clock(page)
        page.on("websocket", lambda socket: socket.on("framereceived", note))

    shell = open_shell(site.new_chat(), listen)
    shell.send("dump")
    answer = shell.log.locator(".answer[data-state=done]")
    expect(answer.locator(".unformatted > div > div").last).to_contain_text("Dumped.")
    shell.wait_for_status("idle")
    shown = answer.text_content()
    assert (shown.count('"'), shown.count("é")) == (99 * count, count)
    assert "+" * 15 in "".join(marks)


@pytest.mark.firefox
def test_offline_the_page_says_so_claims_no_work_and_then_catches_up(chat, open_wired):
    shell, wire = open_wired(stop_clock)  # a closed socket must show with no timer's help
    shell.page.emulate_media(reduced_motion="no-preference")
    pause = chat.begin_turn("go on without me")
    claims = shell.page.get_by_text("Working").filter(visible=True)
    expect(claims).to_have_count(2)
    expect(shell.sidebar.locator(".dot.working")).to_be_visible()
    wire.cut = True
    wire.drop()
    expect(banner(shell)).to_be_visible()
    expect(claims).to_have_count(0)
    expect(shell.sidebar.locator(".dot.working")).to_have_css("animation-name", "none")
    pause.release()
    chat.wait_until_quiet()
    wire.cut = False
    shell.page.clock.resume()
    shell.wait_for_answer("Begun and ended.")
    expect(banner(shell)).to_be_hidden()


def test_a_silent_connection_is_noticed_and_replaced(open_wired):
    shell, wire = open_wired(stop_clock)
    wire.tamper = lambda piece: []
    shell.page.clock.run_for(9000)
    expect(banner(shell)).to_be_hidden()
    shell.page.clock.run_for(2000)
    expect(banner(shell)).to_be_visible()
    until(shell.page, lambda: len(wire.sockets) == 2, "another socket")
    wire.tamper = lambda piece: [piece]
    expect(banner(shell)).to_be_hidden()


@pytest.mark.parametrize("occasion", ["becoming visible", "waking"])
def test_a_silent_connection_is_noticed_sooner_on(occasion, open_wired):
    shell, wire = open_wired(stop_clock)
    wire.tamper = lambda piece: []
    if occasion == "waking":
        shell.page.clock.set_system_time(shell.page.evaluate("Date.now() / 1000") + 3600)
    else:
        shell.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    shell.page.clock.run_for(3500)
    expect(banner(shell)).to_be_visible()


def test_a_page_from_another_release_reloads_once_and_keeps_its_draft(open_wired):
    shell, wire = open_wired()
    shell.composer.fill("half a thought")
    loads = []
    shell.page.on("request", lambda request: request.is_navigation_request() and loads.append(1))
    wire.tamper = another_release  # for good, as if reloading did not help
    with shell.page.expect_event("load"):
        wire.drop()
    sockets = len(wire.sockets)
    until(shell.page, lambda: len(wire.sockets) >= sockets + 3, "further tries")
    expect(banner(shell)).to_be_visible()
    expect(shell.composer).to_have_value("half a thought")
    assert len(loads) == 1


@pytest.mark.parametrize("how", ["signing out in another tab", "losing the cookie"])
def test_the_page_asks_to_sign_in_and_keeps_its_draft_after(how, site, chat, open_shell):
    shell = open_shell(chat.id)
    shell.composer.fill("half a thought")
    if how == "losing the cookie":
        shell.page.context.clear_cookies()
        shell.composer.press("Enter")
    else:
        other = shell.another_tab()
        other.button("Settings").click()
        other.button("Sign out").click()
    expect(shell.page.get_by_role("heading", name="Sign in to Orca")).to_be_visible()
    shell.page.locator("[name=token]").fill(site.product.token)
    shell.button("Sign in").click()
    chat.expect_on(shell)
    expect(shell.composer).to_have_value("half a thought")
    assert chat.sent() == []


def test_an_answer_outlasts_restarts_of_the_web_process_and_redis(browser, site, tmp_path):
    pauses = {"web": Pause(), "redis": Pause()}
    site.parts["outlast"] = steps(Text("Go", pauses["web"], " web", pauses["redis"], " redis"))
    arguments = ["--no-browser", str(make_repository(tmp_path / "shop"))]
    # A product of its own, since the channel layer logs a traceback when Redis goes.
    with Product(tmp_path, claude_settings(tmp_path, site.model), arguments=arguments) as product:
        shell = Shell.open(browser, product.link)
        shell.start_chat("outlast")
        expect(shell.log.locator(".answer")).to_have_text("Go")
        for part, pause in pauses.items():
            os.kill(getattr(product.pids(), part), signal.SIGKILL)
            pause.release()
            expect(shell.log.locator(".answer")).to_contain_text(part)
        shell.wait_for_answer("Go web redis")
        shell.send("and after")
        shell.wait_for_answer("You said: and after")
        expect_same_as_fresh_load(shell)
        assert site.model.requests[-1].user_texts == ["outlast", "and after"]
        shell.close()


def test_the_view_still_follows_after_a_send_while_the_server_was_down(browser, site, tmp_path):
    site.parts["go on and on"] = steps(Text("Line\n\n" * 60, "Midway", Pause()))
    arguments = ["--no-browser", str(make_repository(tmp_path / "shop"))]
    with Product(tmp_path, claude_settings(tmp_path, site.model), arguments=arguments) as product:
        shell = Shell.open(browser, product.link)
        shell.start_chat("go on and on")
        expect(shell.log).to_contain_text("Midway")
        product.stop()
        expect(banner(shell)).to_be_visible()
        shell.send("meanwhile")
        product.start()
        expect(shell.composer).to_have_value("meanwhile")
        expect(shell.button("Continue")).to_be_in_viewport()
        shell.close()


def test_a_silent_turn_shows_for_how_long(chat, open_wired):
    shell, wire = open_wired()
    pause = chat.begin_turn("say little")
    expect(shell.log).to_contain_text("Begun")
    # The server's clock jumps. A jump of the page's own would time out its socket too.
    later = f'"now":{round((time.time() + 3660) * 1000)}'
    wire.tamper = lambda piece: [re.sub(r'"now":\d+', later, piece, count=1)]
    silence = shell.log.get_by_text("no output for")
    expect(silence).to_be_visible()
    expect(silence).to_contain_text("no output for 1 h")
    pause.release()
    shell.wait_for_answer("Begun and ended.")


def failing(times):
    return lambda page: page.route(
        "**/js/shell/sidebar.js", lambda route: route.abort(), times=times
    )


def test_a_page_that_lost_a_script_loads_again_and_works(site, open_shell):
    shell = open_shell(site.new_chat(), failing(times=1))
    expect(shell.composer).to_be_focused()
    shell.send("hello")
    expect(shell.log.locator(".mine")).to_contain_text("hello")
    expect(shell.page.get_by_text("did not load")).to_be_hidden()


def test_a_page_that_lost_a_script_twice_says_so(chat, open_shell):
    shell = open_shell(chat.id, failing(times=2))
    expect(shell.page.get_by_text("Part of this page did not load")).to_be_visible()
