"""Opening the sign-in link without putting it on a command line, which other users can read."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orca_web.platform.config import Config

KEPT_FOR = 120  # seconds


@contextmanager
def opened_in_browser(link: str, config: Config) -> Iterator[None]:
    # With no screen, webbrowser would hand this terminal to a text browser.
    if sys.platform != "darwin" and not {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        yield
        return
    # Ubuntu's browsers can read neither /tmp nor a hidden folder of the home, like our data's.
    config.worktrees_dir.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(".html", "sign-in-", config.worktrees_dir)
    with os.fdopen(handle, "w") as file:
        file.write(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">\n')
    page = Path(name)
    removal = threading.Timer(KEPT_FOR, page.unlink, [True])
    removal.start()
    # In a thread, since some browser commands return only when their window is closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
    try:
        yield
    finally:
        removal.cancel()
        page.unlink(missing_ok=True)
