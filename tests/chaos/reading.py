"""What the product shows of a chat, read through its API."""

from datetime import datetime

from tests.chaos.client import Client
from tests.chaos.record import ChatAtEnd, Stored


async def read_chat(client: Client, name: str, chat_id: str) -> tuple[ChatAtEnd, list[Stored]]:
    path = f"/chats/{chat_id}"
    items = []
    while page := (await client.get(f"{path}/items", after=len(items)))["items"]:
        items += page
    shown = {item["message"] for item in items}
    cut = _prompts_of_cut_turns(items)
    stored = [
        Stored(
            chat=name,
            text=message["text"],
            state=message["state"],
            op_id=message["op_id"],
            is_retry=message["retry_of"] is not None,
            in_transcript=message["id"] in shown,
            turn_cut=message["id"] in cut,
            cause_code=message["cause_code"],
            cause=message["cause"] or "",
            written_at=message["written_at"] and _seconds(message["written_at"]),
        )
        for message in (await client.get(f"{path}/messages"))["messages"]
    ]
    deaths = {
        item["seq"]: _seconds(item["created_at"])
        for item in items
        if item["data"].get("problem", {}).get("code") == "provider_process_exited"
    }
    chat = await client.get(path)
    return ChatAtEnd(chat["status"], chat["revision"], is_unsettled(chat), deaths), stored


def is_unsettled(chat: dict) -> bool:
    lost = chat["owner_verdict"] == "unverifiable"
    return chat["stopping"] or chat["phase"] == "starting" or lost


def _prompts_of_cut_turns(items: list[dict]) -> set[str]:
    cut, prompt = set(), None
    for item in items:
        if item["state"] == "delivered":
            prompt = item["message"]
        elif item["kind"] == "turn" or "problem" in item["data"]:
            if prompt and item["state"] in ("interrupted", "failed"):
                cut.add(prompt)
            prompt = None
    return cut


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
