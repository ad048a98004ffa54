import random

import pytest

from orca_web.platform.config import ConfigError, load_config
from review_app.rules import commands, faults, paging, plan
from review_app.rules.errors import ToolError
from review_app.rules.states import ReviewMove
from review_app.web.graph import HEIGHT, lay_out
from sessions_app.rules.lifecycle import IllegalMove
from sessions_app.rules.problems import Code, Problem
from tests.support.supervised import criterion, node


def nodes_of(*nodes, criteria=("a",), source="user"):
    drafts = [{"description": ""} | each for each in nodes]
    return plan.nodes_of([criterion(name, "Text", source=source) for name in criteria], drafts)


def test_a_node_follows_the_one_before_unless_it_says_otherwise():
    nodes = nodes_of(node("1", "", "a"), node("2", "", "a"), node("3", "", "a", depends_on=[]))
    assert [each["depends_on"] for each in nodes] == [[], ["1"], []]
    assert [each["id"] for each in plan.ready(nodes)] == ["1", "3"]


def test_an_unsound_plan_is_refused_with_all_its_faults():
    with pytest.raises(ToolError) as refusal:
        nodes_of(
            node("1", "", "a", "x", depends_on=["2", "9"]),
            *[node("2", "", "a", depends_on=["1"])] * 2,
            criteria=("a", "a", "b"),
        )
    body = refusal.value.body
    assert set(body["cycle"]) == {"1", "2"}
    assert (body["duplicate_criteria"], body["duplicate_nodes"]) == (["a"], ["2"])
    assert (body["unknown_criteria"], body["unknown_nodes"]) == (["x"], ["9"])
    assert body["unassigned_criteria"] == ["b"]


def test_a_plan_in_which_nothing_could_block_a_pass_is_refused():
    with pytest.raises(ToolError, match="from the user"):
        nodes_of(node("1", "", "a"), source="implementation")


@pytest.mark.parametrize("seed", range(20))
def test_rework_reaches_just_the_descendants_and_the_graph_runs_left_to_right(seed):
    dice = random.Random(seed)
    needs = {n: dice.sample(range(n), dice.randint(0, min(n, 2))) for n in range(8)}
    order = dice.sample(range(8), 8)
    nodes = nodes_of(
        *(node(str(n), "Step", "a", depends_on=list(map(str, needs[n]))) for n in order)
    )
    root = dice.randrange(8)

    def rests_on_root(n):
        return n == root or any(map(rests_on_root, needs[n]))

    plan.rework(nodes, [str(root)], "Why", 9)
    assert [each["attempt"] for each in nodes] == [1 + rests_on_root(n) for n in order]
    graph = lay_out(nodes)
    boxes = {int(box.node["id"]): box for box in graph.boxes}
    assert len({(box.x, box.y) for box in graph.boxes}) == 8
    assert all(boxes[m].x + boxes[m].width < boxes[n].x for n in needs for m in needs[n])
    assert all(b.x + b.width <= graph.width and b.y + HEIGHT <= graph.height for b in graph.boxes)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("/task", ("", "")),
        (" /TASK  Pause \n", ("pause", "")),
        ("/task pause the video on blur", ("new", "pause the video on blur")),
        ("/task\nnew\nA\n  B", ("new", "A\n  B")),
        ("/task edit clear", ("edit", "clear")),
        ("/tasks", None),
        ("see /task", None),
        ("", None),
    ],
)
def test_a_command_is_told_from_an_objective(typed, read):
    assert commands.parse(typed) == read


def test_only_bare_assent_approves():
    plain = ["yes", "Approved.", "OK, go ahead!", "lgtm", "I approve the plan", "Yes please"]
    other = ["yes, but skip the tests", "not approved", "approve?", "thanks", "no", "", "yesterday"]
    assert [text for text in plain + other if commands.is_plain_approval(text)] == plain


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("API Error: 503 Down", "provider"),
        ("unexpected status 502 Bad Gateway, url: http://127.0.0.1:401/v1", "provider"),
        ("error sending request for url (http://10.0.0.1:403/v1): Connection refused", "provider"),
        ("Request timed out", "provider"),
        ("API Error: 403 Forbidden", "permission"),
        ("API Error: 400 max_tokens: 500 is too small", "configuration"),
        ("API Error: 501 Not implemented", "unknown"),
        ("Something odd", "unknown"),
    ],
)
def test_an_agents_words_give_the_kind_of_fault(words, kind):
    assert faults.kind_of(Problem(Code.PROVIDER_ERROR, words)) == kind


@pytest.mark.parametrize("state", ["applied", "stale"])
def test_a_settled_review_moves_no_more(state):
    for move in ReviewMove:
        with pytest.raises(IllegalMove):
            move.after(state)


def test_short_events_leave_their_share_of_a_batch_to_long_ones():
    assert paging.shares([6000, 100, 6000, 6000]) == [3966, 100, 3967, 3967]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REVIEW_FAULT_RETRY_ATTEMPTS", "4"),
        ("REVIEW_DEADLINE_MS", "0"),
        ("REVIEW_DEADLINE_MS", "1e3"),
        ("AUTOMATIC_CONTINUATION", "maybe"),
        ("EXECUTION_APPROVAL", "never"),
        ("REVIEWER_MODEL", "a,b,c,d"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(tmp_path, name, value):
    with pytest.raises(ConfigError, match=f"^ORCA_{name} must be "):
        load_config({"ORCA_DATA_DIR": str(tmp_path), f"ORCA_{name}": value})


def test_settings_come_from_the_environment(tmp_path):
    given = {"ORCA_REVIEW_DEADLINE_MS": " 5 ", "ORCA_OBSERVE_LONG_TURNS": "False"}
    reviews = load_config({"ORCA_DATA_DIR": str(tmp_path)} | given).reviews
    assert (reviews.review_deadline_ms, reviews.observe_long_turns) == (5, False)
