from django.urls import path

from review_app.web import (
    checks,
    citations,
    landing_dialogs,
    objective_dialog,
    panel,
    pulls,
    races,
    settings_dialog,
)
from review_app.web.board import dialogs as board
from sessions_app.web.urls import REPOSITORY

PULL = "dialogs/worktrees/<uuid:worktree_id>/pull_request"

urlpatterns = [
    path("dialogs/pulls/<uuid:worktree_id>", pulls.show, name="pull"),
    path(PULL, pulls.open_one, name="pull_request"),
    path(PULL + "/press", pulls.press, name="press_pull"),
    path(PULL + "/link", pulls.link, name="link_pull"),
    path(PULL + "/merge", pulls.merge, name="merge_pull"),
    path(PULL + "/push", pulls.push, name="push_pull"),
    path(PULL + "/reply/<int:number>", pulls.reply, name="reply_pull"),
    path("races/<uuid:race_id>", races.page, name="race"),
    path("dialogs/race", races.start, name="new_race"),
    path("dialogs/races/<uuid:race_id>/trials/<int:number>", races.trial, name="race_trial"),
    path("dialogs/board/archive", board.archive, {"archived": True}, name="archive_work"),
    path("dialogs/board/restore", board.archive, {"archived": False}, name="restore_work"),
    path("dialogs/board/remove", board.remove, name="remove_work"),
    path("dialogs/reviews/<uuid:review_id>/checks/<int:number>", citations.check, name="check"),
    path("dialogs/reviews/<uuid:review_id>/tests", citations.changed_tests, name="changed_tests"),
    path("dialogs/checks/<uuid:worktree_id>", checks.run, name="run_check"),
    path("dialogs/checks/<uuid:worktree_id>/<int:number>", checks.users_check, name="users_check"),
    path("dialogs/land", landing_dialogs.land, name="land"),
    path("dialogs/landings/<uuid:landing_id>", landing_dialogs.landing, name="landing"),
    path(
        "dialogs/landings/<uuid:landing_id>/choice", landing_dialogs.decide, name="decide_landing"
    ),
    path("dialogs/outcomes/<int:outcome_id>/<int:index>", citations.lines, name="cited_lines"),
    path("dialogs/chats/<uuid:chat_id>/objective", objective_dialog.edit, name="edit_objective"),
    path("chats/<uuid:chat_id>/tasks", panel.panel, name="task_panel"),
    path("chats/<uuid:chat_id>/tasks/<int:number>", panel.past_task, name="past_task"),
    path(REPOSITORY + "/reviews", settings_dialog.review_settings, name="review_settings"),
]
