"""A runtime in a process of its own, for tests to freeze and kill."""

import os
import sys
import threading

import django

if __name__ == "__main__":
    django.setup()
    from django.conf import settings

    from sessions_app.actions.provider import leases, recording
    from sessions_app.providers.events import Acknowledged
    from sessions_app.runtime.context import Context, Timings
    from sessions_app.runtime.provider import attachments
    from sessions_app.runtime.worker.loop import Runtime

    if "--hang-in-mid-spawn" in sys.argv:  # the provider runs, and its pid is not yet stored
        leases.go_live = lambda *_: threading.Event().wait()
    if "--hang-before-writing" in sys.argv:  # the message is stored as `sending`
        attachments.attachments_of = lambda *_: threading.Event().wait()
    if "--hang-once-acknowledged" in sys.argv:

        def record(chat, news, real=recording.record):
            return threading.Event().wait() if isinstance(news, Acknowledged) else real(chat, news)

        recording.record = record
    # No further heartbeat, so that a test never freezes it while it holds a database lock.
    context = Context(settings.ORCA, Timings(sweep=0.05, heartbeat=1000, sigterm_grace=0.1))
    os.environ[leases.git_mark(context.worker_id)] = "1"  # as the real worker does
    Runtime(context).start()
    sys.stdin.read()
