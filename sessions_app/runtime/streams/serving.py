"""Answering the streams that the web process opens to this host.

A handler takes the context, the stream and the opener's arguments. The stream ends when it
returns, and breaks with the words of any refusal that it raises.
"""

import asyncio
import logging
from functools import partial
from typing import Any

from django.utils.module_loading import import_string

from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.context import Context
from sessions_app.runtime.worker.chores import logging_faults
from sessions_app.streams import Stream, StreamBroken
from sessions_app.streams.switchboard import Switchboard

logger = logging.getLogger(__name__)

RETRY_EVERY = 0.5  # seconds
IN = "sessions_app.runtime.streams."
HANDLERS = {  # dotted paths, so that each is loaded only when it is first used
    "terminal": IN + "terminal.serve",
    "port": IN + "port.serve",
}


async def serve_streams(context: Context) -> None:
    async with asyncio.TaskGroup() as handlers:

        def begin(stream: Stream, wish: dict[str, Any]) -> None:
            handlers.create_task(_serve(context, stream, **wish))

        while True:
            await logging_faults(partial(Switchboard().run, context.host_id, begin))
            await asyncio.sleep(RETRY_EVERY)


async def _serve(context: Context, stream: Stream, /, kind: str, **arguments: Any) -> None:
    try:
        handler = await asyncio.to_thread(import_string, HANDLERS[kind])
        await handler(context, stream, **arguments)
        stream.end()
    except* StreamBroken:
        pass
    except* Refusal as refusals:
        stream.abort(getattr(refusals.exceptions[0], "message", ""))
    except* Exception:
        logger.exception("A %s stream met a fault in Orca.", kind)
    finally:
        stream.abort()
