"""The database itself refuses each bad row, should an action ever try to write one."""

from uuid import uuid4

import pytest
from django.apps import apps
from django.db import IntegrityError, transaction

from sessions_app import models
from sessions_app.providers import events
from tests.support import records

# A check's cases are changes to a good row.
BAD_CHANGES = [
    ("job_state_is_known", {"state": "odd"}),
    ("chat_role_is_known", {"role": "odd"}),
    ("reviewer_has_a_parent", {"role": "reviewer"}),
    ("chat_status_is_known", {"status": "odd"}),
    ("working_needs_a_turn", {"status": "working", "turn": None}),
    ("error_has_a_cause", {"status": "error"}),
    ("turn_state_is_known", {"state": "odd"}),
    ("item_state_is_known", {"state": "odd"}),
    ("block_begins_earlier", {"block": 99}),
    ("request_state_is_known", {"state": "odd"}),
    ("answer_has_a_decision", {"state": "answered"}),
    ("lease_fields_match_its_state", {"state": "released"}),
    ("lease_fields_match_its_state", {"state": "reserved"}),
    ("lease_fields_match_its_state", {"state": "odd"}),
    ("lease_fields_match_its_state", {"worker": None}),
    ("lease_fields_match_its_state", {"expires_at": None}),
    ("lease_fields_match_its_state", {"pid": None}),
    ("lease_fields_match_its_state", {"pid_started": None}),
    ("lease_fields_match_its_state", {"mark": ""}),
    ("lease_fields_match_its_state", {"phase": ""}),
    ("message_state_is_known", {"state": "odd"}),
    ("written_only_under_a_fence", {"fence": None}),
    ("written_only_under_a_fence", {"state": "queued"}),
    ("rejection_has_a_cause", {"state": "rejected", "fence": None}),
    ("worktree_state_is_known", {"state": "odd"}),
    ("terminal_state_is_known", {"state": "odd"}),
    ("approval_kind_is_known", {"kind": "odd"}),
    ("role_is_known", {"role": "odd"}),
    ("receiver_format_is_known", {"format": "odd"}),
    ("alert_state_is_known", {"state": "odd"}),
    ("run_outcome_is_known", {"outcome": "odd"}),
    ("one_daily_budget", {"id": 2}),
]
# A unique constraint's case is a copy of a row, changed so as to break no other.
BAD_COPIES = [
    ("one_running_turn", {}),
    ("one_running_job", {}),
    ("journal_has_one_order", {"key": "another"}),
    ("one_item_per_provider_key", {"seq": 99}),
    ("one_full_text", {}),
    ("one_effect_per_op_id", {}),
    ("messages_have_one_order", {"op_id": "another", "state": "delivered"}),
    ("one_message_per_op_id", {"number": 99, "state": "delivered"}),
    ("one_message_in_flight", {"number": 99, "op_id": "another"}),
    ("one_row_per_repository", {}),
    ("one_worktree_per_folder", {"port": 10_001}),
    ("one_worktree_per_port", {"path": "/another"}),
    ("one_terminal_per_service", {}),
    ("one_row_per_approval", {}),
    ("one_role_per_member", {}),
    ("one_preference_per_user", {}),
    ("one_run_per_time", {}),
]
CONSTRAINTS = {
    constraint.name: (model, constraint)
    for model in apps.get_app_config("sessions_app").get_models()
    for constraint in model._meta.constraints
}


@pytest.fixture(autouse=True)
def good_rows(chat):
    claim = records.make_ready(chat)
    records.send(chat)
    records.hear(claim)
    records.hear(claim, events.TurnStarted(), events.RequestOpened("key", "plan"))
    models.FullText.objects.create(item=chat.items.last(), field="output", text="All of it")
    chat.worktree.jobs.create(kind="commit", state="running")
    models.Worktree.objects.update(port=10_000, port_host=chat.worktree.repository.host)
    chat.worktree.terminals.create(host=chat.worktree.repository.host, kind="service")
    chat.worktree.repository.members.create(user=chat.creator, role="view")
    chat.worktree.repository.approvals.create(kind="edits")
    chat.worktree.repository.preferences.create(user=chat.creator)
    repository, due = chat.worktree.repository, {"due_at": chat.created_at}
    chat.creator.receivers.create(format="json").alerts.create(repository=repository, **due)
    repository.automations.create(owner=chat.creator).runs.create(outcome="started", **due)
    models.DailyBudget.objects.create(id=1)


def test_every_constraint_has_a_case():
    assert {name for name, _ in BAD_CHANGES + BAD_COPIES} == set(CONSTRAINTS)


@pytest.mark.parametrize(("name", "change"), BAD_CHANGES)
def test_a_row_that_contradicts_itself_is_refused(name, change):
    model, _ = CONSTRAINTS[name]
    with pytest.raises(IntegrityError, match=name), transaction.atomic():
        model.objects.update(**change)


@pytest.mark.parametrize(("name", "change"), BAD_COPIES)
def test_a_second_row_where_one_is_allowed_is_refused(name, change):
    model, constraint = CONSTRAINTS[name]
    row = model.objects.order_by("pk").last()
    row.pk = None if isinstance(row.pk, int) else uuid4()
    vars(row).update(change)
    # PostgreSQL names the constraint, and SQLite its columns.
    columns = ", ".join(rf"\w+\.{field}(_id)?" for field in constraint.fields)
    with pytest.raises(IntegrityError, match=f"{name}|: {columns}$"), transaction.atomic():
        row.save(force_insert=True)
