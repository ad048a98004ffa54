from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.chats import importing
from sessions_app.models import FullText
from sessions_app.providers.contract import Recorded, UsersCommand
from sessions_app.providers.events import ToolCall, ToolFinished, ToolStarted


def test_calls_last_as_long_as_they_did_and_a_long_output_is_kept_whole(chat, monkeypatch):
    arguments = {"conversation": "id"}
    job = jobs.add_job(
        kind=job_kinds.IMPORT, worktree=chat.worktree, chat=chat, arguments=arguments
    )
    call, printed = ToolCall("Read", "read", "a"), "line\n" * 3000 + "end"
    happened = [
        *(ToolStarted(key, call) for key in ("slow", "quick", "never ended")),
        *(ToolFinished(key, "") for key in ("quick", "slow")),
        UsersCommand("make", f"\x1b[31m{printed}", 2),
    ]
    importing.store_batch(
        job, [Recorded(f"2020-01-01T00:00:0{at}Z", what) for at, what in enumerate(happened)]
    )
    monkeypatch.setattr(jobs, "finish", lambda job: None)  # no worker has claimed it
    importing.finish_import(job)

    *calls, command, _notice = chat.items.order_by("seq")
    assert [(each.updated_at - each.created_at).total_seconds() for each in calls] == [4, 2, 0]
    assert (command.state, command.data["is_clipped"]) == ("failed", True)
    assert FullText.objects.get(item=command).text == printed
