from typing import Any

from django.urls import path

from sessions_app.web.away import alerts, automations, handing_over, usage
from sessions_app.web.changes import (
    branch_dialogs,
    conflict_dialog,
    jobs,
    panel,
    versions,
    worktree_dialogs,
)
from sessions_app.web.chat import history_dialogs
from sessions_app.web.live.consumer import ShellConsumer
from sessions_app.web.previews import views as previews
from sessions_app.web.settings import (
    agents,
    approvals,
    fleet,
    language,
    members,
    repository,
    sign_in,
)
from sessions_app.web.shell import bases, deleting, dialogs, pages, suggestions
from sessions_app.web.workbench import files, services, terminals
from sessions_app.web.workbench.terminal_socket import terminal_socket

REPOSITORY = "dialogs/repositories/<uuid:repository_id>"
AUTOMATION = "dialogs/automations/<uuid:automation_id>"
WORKTREE_DIALOGS = [
    worktree_dialogs.commit,
    worktree_dialogs.discard,
    worktree_dialogs.update,
    conflict_dialog.conflicts,
    worktree_dialogs.push,
    worktree_dialogs.remove,
    worktree_dialogs.recreate,
    branch_dialogs.rename_branch,
    branch_dialogs.when_done,
    branch_dialogs.trust,
    services.first_run_command,
]

urlpatterns = [
    path("language", language.choose, name="language"),
    path("", pages.new_chat, name="new_chat"),
    path("chats/<uuid:chat_id>", pages.chat, name="chat"),
    path("chats/<uuid:chat_id>/earlier/<int:block>", pages.earlier, name="earlier"),
    path("chats/<uuid:chat_id>/items/<int:seq>/<slug:field>", pages.full_text, name="full_text"),
    path("fleet", fleet.page, name="fleet"),
    path("usage", usage.page, name="usage"),
    path("dialogs/budget", usage.daily_budget, name="daily_budget"),
    path("automations", automations.page, name="automations"),
    path("dialogs/new-automation", automations.create, name="new_automation"),
    path(AUTOMATION, automations.edit, name="edit_automation"),
    path(AUTOMATION + "/deletion", automations.delete, name="delete_automation"),
    path("suggestions/next-times", automations.next_times, name="next_times"),
    path("dialogs/alerts", alerts.dialog, name="alerts"),
    path(
        "dialogs/chats/<uuid:chat_id>/successor", handing_over.continue_with, name="continue_with"
    ),
    path(REPOSITORY + "/members", members.dialog, name="members"),
    path(REPOSITORY + "/approvals", approvals.dialog, name="approvals"),
    path("attachments/<uuid:attachment_id>", pages.attachment, name="attachment"),
    path("worktrees/<uuid:worktree_id>/changes", panel.panel, name="changes"),
    path("worktrees/<uuid:worktree_id>/changes/<uuid:chat_id>", panel.panel, name="changes"),
    path("worktrees/<uuid:worktree_id>/diff", versions.diff, name="diff"),
    path("worktrees/<uuid:worktree_id>/diff/lines", versions.more_lines, name="more_lines"),
    path("worktrees/<uuid:worktree_id>/diff/image", versions.image, name="changed_image"),
    path("worktrees/<uuid:worktree_id>/notice", panel.notice, name="worktree_notice"),
    path("worktrees/<uuid:worktree_id>/terminals", terminals.tabs, name="terminal_tabs"),
    path("terminals/<uuid:terminal_id>", terminals.page, name="terminal_page"),
    *files.urlpatterns,
    path("worktrees/<uuid:worktree_id>/preview", previews.panel),
    path("worktrees/<uuid:worktree_id>/preview/<int:port>", previews.enter, name="enter_preview"),
    path("worktree-jobs/<uuid:job_id>/progress", jobs.progress),
    path("worktrees/<uuid:worktree_id>/line", versions.line, name="line"),
    *(
        path(f"dialogs/worktrees/<uuid:worktree_id>/{view.__name__}", view, name=view.__name__)
        for view in WORKTREE_DIALOGS
    ),
    path(REPOSITORY, repository.repository_settings, name="repository_settings"),
    path(
        "worktrees/<uuid:worktree_id>/suggestion", repository.answer_suggestion, name="suggestion"
    ),
    path(REPOSITORY + "/import", history_dialogs.import_conversation, name="import"),
    path("dialogs/messages/<uuid:message_id>/rewind", history_dialogs.rewind, name="rewind"),
    path("dialogs/rewinds/<uuid:job_id>/undo", history_dialogs.undo_rewind, name="undo_rewind"),
    path("dialogs/chats/<uuid:chat_id>/fork", history_dialogs.fork, name="fork"),
    path("dialogs/chats/<uuid:chat_id>/fork/<uuid:message_id>", history_dialogs.fork, name="fork"),
    path("dialogs/chats/<uuid:chat_id>/terminal", history_dialogs.terminal, name="terminal"),
    path("dialogs/repository", dialogs.add_repository, name="add_repository"),
    path("repositories/<uuid:repository_id>/base", bases.base_status),
    path(REPOSITORY + "/pull", bases.pull, name="pull_base"),
    path(REPOSITORY + "/worktree", dialogs.new_worktree, name="new_worktree"),
    path("dialogs/chats/<uuid:chat_id>/title", dialogs.rename_chat, name="rename_chat"),
    path("dialogs/messages/<uuid:message_id>/text", dialogs.edit_message, name="edit_message"),
    path("dialogs/chats/<uuid:chat_id>/deletion", deleting.delete_chat, name="delete_chat"),
    path(REPOSITORY + "/removal", deleting.remove_repository, name="remove_repository"),
    path("dialogs/hosts/<uuid:host_id>/removal", deleting.remove_host, name="remove_host"),
    path("dialogs/agents", agents.listing, name="agents"),
    path("dialogs/hosts/<uuid:host_id>/sign-in/<str:name>", sign_in.dialog, name="sign_in"),
    path("hosts/<uuid:host_id>/sign-in/<str:name>", sign_in.outcome, name="sign_in_outcome"),
    path("dialogs/new-agent", agents.profile, name="new_agent"),
    path("dialogs/agents/<str:name>", agents.profile, name="agent_profile"),
    path("dialogs/agents/<str:name>/removal", agents.remove, name="remove_agent"),
    path("worktrees/<uuid:worktree_id>/services", services.bar),
    path(
        "dialogs/worktrees/<uuid:worktree_id>/servers/<int:pid>/log",
        services.log,
        name="server_log",
    ),
    path("suggestions/folders", suggestions.folders, name="suggest_folders"),
    path("suggestions/agent-standing", agents.standing, name="agent_standing"),
    path("suggestions/palette", suggestions.palette, name="palette"),
    path("suggestions/worktrees/<uuid:worktree_id>/files", suggestions.files),
    path("suggestions/worktrees/<uuid:worktree_id>/commands", suggestions.commands),
    path("suggestions/chats/<uuid:chat_id>/prompts", suggestions.prompts),
]

socket_patterns: list[Any] = [
    path("socket", language.in_language_of_page(ShellConsumer.as_asgi())),  # type: ignore[arg-type]
    path("terminals/<uuid:terminal_id>/socket", terminal_socket),  # type: ignore[arg-type]
]
