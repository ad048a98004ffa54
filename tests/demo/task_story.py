"""A supervised task in the demo's repository. Its first plan and its first node are sent back."""

import json

from tests.demo.story import THROTTLE, VIEWS, spoken
from tests.support.model_api.model_script import ToolUse
from tests.support.supervised import (
    Brief,
    criterion,
    decide,
    is_review,
    node,
    orca,
    receipts_in,
    verifies,
    works,
)

OBJECTIVE = "Limit sign-in to 5 tries a minute per account, and answer 429 with Retry-After."
CHECK = """import sys
from pathlib import Path

from accounts.throttle import hit

waits = [hit("a@example.com") for _ in range(6)]
print("waits:", waits, "and as A@example.com:", hit("A@example.com"))
assert waits[4] == 0 < waits[5]
for word in sys.argv[1:]:
    assert any(word in path.read_text() for path in Path().glob("[ad]*/*.*"))
    print("found:", word)
"""
FILES = {"check.py": CHECK}
LIMITED = criterion("limit", "Five tries a minute per account")
ANSWERED = criterion("answer", "Answers 429 with Retry-After")
DOCUMENTED = criterion("docs", "The limit is documented", kind="text", source="implementation")
COUNTER, DOCS = node("counter", "Counter", "limit"), node("docs", "Document it", "docs")
FIRST_PLAN = {"criteria": [LIMITED, DOCUMENTED], "nodes": [COUNTER, DOCS]}
PLAN = {
    "criteria": [LIMITED, ANSWERED, DOCUMENTED],
    "nodes": [COUNTER, node("view", "Throttle the view", "answer"), DOCS],
}
OTHER_PLAN = {
    "criteria": [criterion("note", "There is a note", kind="text")],
    "nodes": [node("note", "Write a note", "note")],
}
FOLDED, AS_TYPED = "_tries[address.casefold()]", "_tries[address]"
GUARD = (
    "    if wait := throttle.hit(form.address):\n"
    '        return render("too_many.html", status=429, retry_after=wait)\n'
)
CASE_FINDING = (
    "The limit is keyed on the address **as typed**. The check printed `0` for `A@example.com`, "
    "so a change of letter case gets five more tries. Fold the case in `accounts/throttle.py`."
)
FAILED_CHECK = "`python3 check.py` **fails**: sign-in is not limited yet."


def allow_its_check(home, *also):
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    allowed = {
        "permissions": {"allow": [f"Bash({each})" for each in ("python3 check.py:*", *also)]}
    }
    (home / ".claude/settings.json").write_text(json.dumps(allowed))


def is_ours(request):
    return is_review(request) or request.last_user_text.startswith("[Supervisor]")


def script(request):
    return review(request) if is_review(request) else work(request)


def work(request):
    told = request.last_user_text
    sent_back = "): revise." in told

    def edit(path, old, new):
        change = {"file_path": path, "old_string": old, "new_string": new}
        return [ToolUse("Read", {"file_path": path}), ToolUse("Edit", change)]

    def write(path, content):
        return [ToolUse("Write", {"file_path": path, "content": content})]

    def check(*words):
        return [ToolUse("Bash", {"command": " ".join(["python3 check.py", *words])})]

    valid = VIEWS.splitlines(keepends=True)[-4]
    counter = write("accounts/throttle.py", THROTTLE.replace(FOLDED, AS_TYPED))
    steps = {
        "counter": (edit("accounts/throttle.py", AS_TYPED, FOLDED) if sent_back else counter)
        + check(),
        "view": edit("accounts/views.py", valid, GUARD + valid) + check("retry_after"),
        "docs": write("docs/sign-in.md", "Five tries a minute, then 429.\n") + check("Five"),
        "note": [
            *write("docs/note.md", "A scripted model wrote this.\n"),
            ToolUse("Bash", {"command": "ls docs"}),
        ],
    }
    plan = (
        (FIRST_PLAN if "plan version 0" in told and not sent_back else PLAN)
        if OBJECTIVE in told
        else OTHER_PLAN
    )
    return works(request, plan, steps.get, closing="That is with the reviewer now.")


def review(request):
    brief, results = Brief.of(request), request.tool_results
    if brief.kind == "change":
        return verifies(request, ["python3", "check.py"], failure=FAILED_CHECK)
    if not results:
        cited = brief.proof[-1:] if brief.kind == "node" else brief.proof
        read = orca(request, "read_task_evidence_batch", items=[{"seq": seq} for seq in cited])
        return [spoken("I will read the evidence before I decide."), read]
    if len(results) > 1:
        return spoken("Decided.")
    if brief.kind == "plan" and len(brief["criteria"]) == len(FIRST_PLAN["criteria"]):
        decision = brief.decision("revise", "The plan drops the `429` answer.", status="satisfied")
        dropped = {"criterion_id": None, "requirement": ANSWERED["text"], "status": "failed"}
        decision["requirements"].append(dropped | {"evidence_seqs": brief.proof})
        return orca(request, "task_review_decision", **decision, receipts=receipts_in(request))
    if brief.kind == "node" and "A@example.com: 0" in results[0].text:
        return decide(request, "revise", CASE_FINDING, brief.proof[-1:])
    if brief.kind == "node":
        return decide(
            request,
            "pass",
            "The diff does what the node says, and its command passed.",
            brief.proof[-1:],
        )
    if brief.kind == "final":
        return decide(
            request, "pass", "Orca ran each command on the finished code, and all passed."
        )
    return decide(request, "pass", "It covers all that was asked, in a sound order.")
