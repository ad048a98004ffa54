"""How a chat stands: its status, its owner's verdict, and the kind of its problem."""

from datetime import UTC, datetime, timedelta

import pytest

from sessions_app.rules.lease import owner_verdict
from sessions_app.rules.problems import BARS_WARMING, Code, Problem, ProblemKind, kind_of
from sessions_app.rules.status import status_of

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("asking", "in_turn", "failed", "status"),
    [
        (False, False, False, "idle"),
        (False, False, True, "error"),
        (False, True, False, "working"),
        (False, True, True, "working"),
        (True, False, True, "needs_input"),
        (True, True, False, "needs_input"),
    ],
)
def test_a_question_outranks_work_and_work_an_old_error(asking, in_turn, failed, status):
    assert status_of(asking=asking, in_turn=in_turn, failed=failed) == status


@pytest.mark.parametrize("state", ["reserved", "live"])
def test_expiry_is_no_proof_of_an_exit(state):
    assert owner_verdict(state, NOW + timedelta(seconds=1), NOW) == "live"
    for expiry in (NOW, NOW - timedelta(days=365), None):
        assert owner_verdict(state, expiry, NOW) == "unverifiable"


def test_a_released_lease_has_exited():
    assert owner_verdict("released", None, NOW) == "exited"


def test_every_code_has_a_kind_and_every_kind_a_code():
    assert {kind_of(code) for code in Code} == set(ProblemKind)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("ownership_unknown", "transient"),
        ("no_worker", "transient"),
        ("owner_restart_failed", "failed"),
        ("provider_process_exited", "interrupted"),
        ("conversation_lost", "unresumable"),
    ],
)
def test_a_problem_is_of_its_codes_kind(code, kind):
    assert Problem(Code(code), "Cause.").kind == kind


def test_trouble_that_passes_by_itself_never_bars_a_start():
    assert ProblemKind.TRANSIENT not in map(kind_of, BARS_WARMING)


def test_a_problem_reads_as_its_cause_and_then_its_remedy():
    assert Problem(Code.SIGNED_OUT, "Cause.", "Remedy.").text == "Cause.\nRemedy."
    assert Problem(Code.SIGNED_OUT, "Cause.").text == "Cause."
