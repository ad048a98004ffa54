"""Why each route that an operator has does not lead to the host, where the sandbox is required."""

DRIVES_A_CHAT = "Refused unless the chat and its running agent are in the sandbox."
CHOOSES_A_MODE = "They get Sandbox, or a refusal."
FOR_STAFF = "Refused, or refused for each setting that reaches the host."
CONFINED = "What it runs, hooks included, runs in the worktree's sandbox."
IN_THE_WORKTREE = "It reads or writes the worktree's own files, servers or branch."
ENDS_WORK = "It only stops, removes or renames something of this repository."
USES_THE_REMOTE = "It uses the host's credentials, but only on this repository's remote."
SENDS_ALERTS = "It sends titles, and only to public addresses."


def _each(prefix: str, names: str) -> list[str]:
    return [prefix + name.removeprefix(".") for name in names.split()]


CHAT, MESSAGE = "api/v1/chats/{chat_id}", "api/v1/messages/{message_id}"
REPO, TREE = "api/v1/repos/{repository_id}", "api/v1/worktrees/{worktree_id}"
REPO_DIALOG, TREE_DIALOG = "dialogs/repositories/{repository_id}", "dialogs/worktrees/{worktree_id}"
PANEL = "worktrees/{worktree_id}"

ROUTES = {
    DRIVES_A_CHAT: [
        *_each(CHAT, "/start /messages /comments /commands /task /go-on"),
        *_each(MESSAGE, ". /send-now /retry /rewind"),
        *_each("api/v1/review-jobs/{review_id}", ". /send-findings"),
        *_each("dialogs/messages/{message_id}", "/text /rewind"),
        "api/v1/requests/{request_id}/answer",
        "api/v1/worktree-jobs/{job_id}/undo",
        TREE + "/check/send-failure",
        "dialogs/chats/{chat_id}/objective",
    ],
    CHOOSES_A_MODE: [
        *_each(CHAT, ". /fork /hand-over"),
        *_each("dialogs/chats/{chat_id}", "/fork /fork/{message_id} /successor"),
        *_each("api/v1/automations", ". /{automation_id} /{automation_id}/runs"),
        *_each("dialogs/", "new-automation automations/{automation_id} race"),
        REPO + "/races",
        "api/v1/chats",
        REPO + "/work",
    ],
    FOR_STAFF: [
        *_each(REPO, ". /suggested-commands/accept /review-settings /approvals"),
        *_each(REPO, "/conversations /imports"),
        *_each(REPO_DIALOG, ". /reviews /approvals /import"),
        TREE + "/trust",
        TREE_DIALOG + "/trust",
        PANEL + "/suggestion",
    ],
    CONFINED: [
        *_each(TREE, "/commit /update /recreate /setup /check /land /merge /when-done"),
        *_each(TREE, "/begin-merge /finish-merge /terminals /services/{name}/start"),
        *_each(TREE_DIALOG, "/commit /update /conflicts /recreate /when_done /first_run_command"),
        *_each("dialogs/", "land landings/{landing_id}/choice checks/{worktree_id}"),
        "api/v1/landings/{landing_id}/retry",
        *_each("api/v1/races/{race_id}", "/judge /keep"),
        "terminals/{terminal_id}",
        REPO + "/worktrees",
        REPO_DIALOG + "/worktree",
    ],
    IN_THE_WORKTREE: [
        *_each(TREE, "/file /discard /abort-merge /services /pull-request/suggestion"),
        *_each(TREE_DIALOG, "/discard /servers/{pid}/log"),
        *_each(PANEL, "/terminals /services /preview /preview/{port}"),
        *_each(PANEL + "/files/", "panel folder stamps names lines picture prose"),
        *_each("suggestions/worktrees/{worktree_id}", "/files /commands"),
        *_each("", "api/v1/attachments dialogs/chats/{chat_id}/terminal"),
        CHAT + "/terminal-command",  # which it shows, and does not run
        REPO + "/suggested-commands",
    ],
    ENDS_WORK: [
        *_each(CHAT, "/stop /dismiss-error"),
        *_each(MESSAGE, "/editing /withdraw /dismiss"),
        *_each(TREE, ". /rename /services/{name}/stop /servers/{pid}/stop"),
        *_each(TREE_DIALOG, "/remove /rename_branch"),
        *_each(REPO, "/suggested-commands/dismiss /approvals/{approval_id}"),
        *_each("api/v1/commands/{command_id}", "/stop /leave-out"),
        *_each("api/v1/", "board/archive board/remove terminals/{terminal_id}"),
        *_each("api/v1/", "worktree-jobs/{job_id}/cancel landings/{landing_id}/cancel"),
        *_each("dialogs/", "board/archive board/restore board/remove"),
        *_each("dialogs/chats/{chat_id}", "/title /deletion"),
        "dialogs/automations/{automation_id}/deletion",
    ],
    SENDS_ALERTS: [
        *_each("api/v1/", "webhooks webhooks/{receiver_id}/test push-key push-subscriptions"),
        "dialogs/alerts",
    ],
    USES_THE_REMOTE: [
        *_each(REPO, "/fetch /pull"),
        *_each(TREE + "/pull-request", ". /link /refresh /ready /merge /send /push"),
        *_each(TREE + "/pull-request/feedback/{number}", "/reply /dismiss"),
        *_each(TREE_DIALOG + "/pull_request", ". /press /link /merge /push /reply/{number}"),
        *(TREE + "/push", TREE_DIALOG + "/push", REPO_DIALOG + "/pull"),
        "repositories/{repository_id}/base",
    ],
}
CLASSES = {route: why for why, routes in ROUTES.items() for route in routes}
