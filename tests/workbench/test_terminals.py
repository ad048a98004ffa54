"""Terminals in a real tmux, as a page sees them through the stream."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.db import transaction

from sessions_app.actions import terminals
from sessions_app.models import Terminal
from sessions_app.processes.launcher import Command
from sessions_app.processes.process_tree import find_tree
from sessions_app.processes.tmux import terminal_mark
from sessions_app.processes.tmux_client import attached
from sessions_app.processes.tmux_screen import RESET
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.terminals import MOST_SHELLS
from sessions_app.runtime.jobs.terminals import environment_of
from sessions_app.runtime.streams.terminal import UNDRAWN_BYTES
from sessions_app.streams import StreamBroken, open_stream
from tests.support.product import wait_until


def wait_for(condition):
    return wait_until(condition, "the terminal")


class Page:
    """Keeps what it was sent since the last whole screen."""

    def __init__(self, host_id, terminal):
        self.output, self.size, self.screens = b"", None, 0
        self.reading, self._unread, self.is_over = True, 0, False
        self._loop, self._stream = asyncio.new_event_loop(), None
        self._task = self._loop.create_task(self._follow(host_id, terminal))
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._task]))

    async def _follow(self, host_id, terminal):
        while not self._stream:  # the worker may not be listening yet
            try:
                async with open_stream(host_id, "terminal", terminal=terminal) as self._stream:
                    await self._read()
            except StreamBroken:
                await asyncio.sleep(0.02)
        self.is_over = True

    async def _read(self):
        await self._stream.send(b"s80x24")
        await self._stream.send(b"a0")
        while piece := await self._stream.receive():
            if piece[1:].startswith(RESET):
                self.output, self.screens = b"", self.screens + 1
            if piece[:1] == b"o":
                self.output += piece[1:]
                self._unread += len(piece) - 1
                if self.reading:
                    await self._acknowledge()
            else:
                self.size = piece[1:].decode()

    async def _acknowledge(self):
        count, self._unread = self._unread, 0
        await self._stream.send(b"a%d" % count)

    def send(self, piece):
        asyncio.run_coroutine_threadsafe(self._stream.send(piece), self._loop).result()

    def run(self, line):
        self.send(b"k" + line.encode() + b"\r")

    def read_again(self):
        self.reading = True
        asyncio.run_coroutine_threadsafe(self._acknowledge(), self._loop).result()

    def shows(self, text):
        wait_for(lambda: text.encode() in self.output)

    def close(self):
        if self._thread.is_alive() and not self.is_over:
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()


@pytest.fixture
def desk(worker_host):
    class Desk:
        host, worker = worker_host, worker_host.start_worker()
        tmux = worker.context.tmux

        def shell(self, worktree=worker_host.worktree):
            return terminals.once_open(terminals.open_terminal(self.host.requester, worktree.id))[
                "id"
            ]

        @transaction.atomic
        def command(self, command):
            about = {"worktree": worker_host.worktree, "kind": "command", "command": command}
            return terminals.add_terminal(host_id=worker_host.repository.host_id, **about)

        @contextmanager
        def page(self, terminal):
            page = Page(worker_host.repository.host_id, str(terminal))
            try:
                wait_for(lambda: page.screens)
                yield page
            finally:
                page.close()

    return Desk()


def ended(terminal):
    return wait_for(Terminal.objects.filter(id=terminal.id, state="ended").first)


def test_a_shell_runs_in_the_worktree_and_knows_nothing_of_tmux(desk):
    with desk.page(desk.shell()) as page:
        page.run('echo "[$PWD|$TERM|$TMUX|$(stty size)|é$((1+1))]"')
        page.shows(f"[{desk.host.worktree.path}|xterm-256color||24 80|é2]")


def test_a_command_has_its_own_environment_and_not_that_of_tmux(desk):
    variables = {"PATH": "/own path:/usr/bin:/bin", "SHELL": "/own/shell", "ODD": "a\n$b #{pid};"}
    shown = ["sh", "-c", 'printf "%s|" "$PATH" "$SHELL" "$ODD"; sleep 1000']
    desk.worker.stop()  # or it would end a session that has no row
    desk.tmux.start("a", Command(shown, desk.host.folder, variables, terminal_mark("a")))
    assert wait_for(lambda: desk.tmux.text_of("a").count("|") == 3)
    assert desk.tmux.text_of("a") == "|".join([*variables.values(), ""])


def test_only_what_describes_another_terminal_is_kept_from_it():
    kept = dict.fromkeys(["TERMINFO", "TMUX_TMPDIR", "STYLE_KEY", "LINES_OF_CREDIT"], "1")
    dropped = dict.fromkeys(["TERM", "TERM_PROGRAM", "TMUX", "STY", "LINES", "KITTY_PID"], "1")
    environment = environment_of(SimpleNamespace(environment=kept | dropped), Terminal())
    assert environment.keys() & (kept | dropped) == kept.keys()


def test_a_command_and_its_folder_stay_text(desk):
    folder = desk.host.folder / """it's "#(touch x)" $HOME ~;\\"""
    folder.mkdir()
    desk.host.worktree.path = str(folder)
    desk.host.worktree.save()
    terminal = desk.command("pwd; printf '%s\\n' '#{pid} \\; \"é\" $HOME'\nexit 3;")
    assert ended(terminal).exit_status == 3
    assert desk.tmux.text_of(terminal.session) == f'{folder}\n#{{pid}} \\; "é" $HOME'


def test_a_command_never_runs_in_another_folder_if_its_own_is_gone(desk):
    Path(desk.host.worktree.path).rmdir()
    terminal = desk.command("echo it ran")
    assert ended(terminal).exit_status != 0
    assert "it ran" not in desk.tmux.text_of(terminal.session)


def numbers_in(page):
    plain = re.sub(rb"\x1b\[[\d;?]*\w|\x0f", b"", page.output)
    return list(map(int, re.findall(rb"(?<=[\r\n])(\d+)\r\n", plain)))


def test_a_page_gets_every_line_of_a_long_output(desk, monkeypatch):
    monkeypatch.setattr("sessions_app.processes.tmux_client.BEHIND_AFTER", 1000)
    with desk.page(desk.shell()) as page:
        page.run("seq 20000; echo $((6*7))nd")
        page.shows("42nd")
        assert numbers_in(page) == list(range(1, 20_001))


def test_after_a_flood_a_page_has_the_whole_scrollback(desk):
    last = list(range(995_600, 1_000_001))  # tmux drops a tenth of it at a time
    with desk.page(desk.shell()) as page:
        page.run("seq 1000000")
        wait_for(lambda: numbers_in(page)[-len(last) :] == last)
        page.run("echo $((7*7))th")
        page.shows("49th")


def test_a_page_that_stops_reading_does_not_hold_the_program_up(desk):
    with desk.page(desk.shell()) as page:
        page.reading = False
        page.run("seq 300000; echo $((6*7))nd; touch done")
        wait_for(Path(desk.host.worktree.path, "done").exists)
        assert page._unread < UNDRAWN_BYTES * 1.5
        page.read_again()
        page.shows("299999\r\n300000\r\n")
        page.run("echo $((7*7))th")
        page.shows("49th")


def test_two_pages_share_a_terminal_and_the_next_worker_has_it_too(desk):
    terminal = desk.shell()
    with desk.page(terminal) as first, desk.page(terminal) as second:
        first.run("kept=$((6*7)); seq 100; echo ${kept}nd")
        second.shows("42nd")
        second.send(b"s100x40")
        wait_for(lambda: first.size == "100x40")
        desk.worker.stop()
        wait_for(lambda: first.is_over)
    desk.host.start_worker()
    with desk.page(terminal) as page:
        page.shows("1\r\n2\r\n3\r\n")
        page.run("echo again $kept")
        page.shows("again 42")


def test_pages_that_come_and_go_together_do_not_crash_tmux(desk):
    terminal = desk.shell()

    async def visit():
        for _ in range(50):
            async with attached(desk.tmux, UUID(terminal).hex, "VISITOR") as client:
                assert client

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(asyncio.run, [visit() for _ in range(4)]))
    assert list(desk.tmux.panes()) == [UUID(terminal).hex]


def test_a_paste_is_marked_as_one_for_a_program_that_asked(desk):
    terminal = desk.command(r"stty raw -echo; printf '\033[?2004hready'; head -c 100013 >got")
    wait_for(lambda: "ready" in desk.tmux.text_of(terminal.session))
    with desk.page(terminal.id) as page:
        for piece in (b"p" + b"a" * 50_000 + b"\n", b"p" + b"b" * 50_000, b"P"):
            page.send(piece)
        ended(terminal)
    pasted = Path(desk.host.worktree.path, "got").read_bytes()
    assert pasted == b"\x1b[200~" + b"a" * 50_000 + b"\r" + b"b" * 50_000 + b"\x1b[201~"


@pytest.mark.parametrize("how", ["closed", "exited", "deleted"])
def test_nothing_is_left_of_a_terminal(desk, how):
    terminal = UUID(desk.shell())
    with desk.page(terminal) as page:
        page.run("(trap '' HUP TERM; setsid sleep 1000 &); echo $((6*7))nd")
        page.shows("42nd")
        if how == "closed":
            terminals.close_terminal(desk.host.requester, terminal)
        elif how == "exited":
            page.run("exit")
        else:  # as with its repository
            Terminal.objects.all().delete()
        wait_for(lambda: page.is_over)
    wait_for(lambda: not find_tree(terminal_mark(terminal.hex)))
    assert not Terminal.objects.exists()


def test_a_worktrees_terminals_end_before_it_is_removed(desk, project):
    worktree, _ = project.new_worktree()
    terminal = UUID(desk.shell(worktree))
    project.remove(worktree)
    assert not find_tree(terminal_mark(terminal.hex))
    assert not Terminal.objects.exists()


def test_one_terminal_too_many_is_refused(desk):
    about = {"host_id": desk.host.repository.host_id, "worktree": desk.host.worktree}
    made = [Terminal.objects.create(**about) for _ in range(MOST_SHELLS)]
    with pytest.raises(Refusal, match="can have 10 terminals"):
        desk.shell()
    any_ = terminals.open_terminal(desk.host.requester, desk.host.worktree.id, True)
    assert any_["id"] == str(made[0].id)


def test_without_tmux_the_refusal_says_what_to_install(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/nowhere")
        with pytest.raises(Refusal, match="Install the package `tmux`"):
            desk.shell()
    assert not Terminal.objects.exists()
