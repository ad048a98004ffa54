"""Getting a message's attachments from the database to where an agent can take them."""

import asyncio
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from orca_web.platform.config import Config
from orca_web.platform.database import give_back_connection
from sessions_app.models import Attachment
from sessions_app.providers.events import Image
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.folders import SandboxFolder


async def unpack_attachments(
    context: Context, message_id: UUID, takes_images: bool
) -> list[Image | Path]:
    """Raises OSError if a file cannot be written."""
    folder = attachments_folder(context.config)
    return [
        await asyncio.to_thread(_unpack, each, await context.db(each.read), folder, takes_images)
        for each in await context.db(attachments_of, message_id)
    ]


def attachments_folder(config: Config) -> Path:
    """Not in a worktree, where it would be committed, nor beside our database and secrets."""
    return config.worktrees_dir / ".attachments"


def lend_attachments(config: Config, worktree_id: UUID) -> None:
    """Shows a worktree's sandbox those of its own chats that were unpacked."""
    lent = SandboxFolder.of(config, worktree_id).attachments
    own = Attachment.objects.filter(messages__chat__worktree=worktree_id)
    for id_, name in own.values_list("id", "name"):
        if (unpacked := attachments_folder(config) / id_.hex / name).exists():
            (lent / id_.hex).mkdir(exist_ok=True)
            with suppress(FileExistsError):
                (lent / id_.hex / name).hardlink_to(unpacked)
    give_back_connection()


def attachments_of(message_id: UUID) -> list[Attachment]:
    return list(Attachment.objects.filter(messages=message_id))


def _unpack(
    attachment: Attachment, content: bytes, folder: Path, takes_images: bool
) -> Image | Path:
    if attachment.image_type and takes_images:
        return Image(attachment.image_type, content)
    path = folder / attachment.id.hex / attachment.name
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
