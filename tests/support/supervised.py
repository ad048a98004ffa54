"""Scripted models for a supervised task: an agent that follows the supervisor, and its reviewer.

Both read only what a real model would: the prompt, and the results of their own calls.
"""

import json
import re
from dataclasses import dataclass

from tests.support.model_api.model_script import Request, Text, ToolUse


def orca(request: Request, tool: str, **arguments) -> ToolUse:
    """A call of one of our tools, as the API of this request spells it."""
    if "input" in request.body:
        return ToolUse(tool, arguments, namespace="mcp__orca")
    as_opencode = '"name": "orca_' in json.dumps(request.body["tools"])
    return ToolUse(f"orca_{tool}" if as_opencode else f"mcp__orca__{tool}", arguments)


def answer_in(text: str) -> dict:
    """Agents wrap a tool's result in words of their own."""
    return json.JSONDecoder().raw_decode(text, text.index('{"'))[0]


def receipts_in(request: Request) -> list[str]:
    """Of the whole conversation, however often its API has escaped them."""
    return re.findall(r'receipt\\*": \\*"(\w+)', json.dumps(request.body))


def is_review(request: Request) -> bool:
    return any("Review kind:" in text for text in request.user_texts)


def criterion(name, text, kind="runtime", source="user"):
    return {"id": name, "text": text, "evidence_kind": kind, "provenance": {"source": source}}


def node(name, title, *criteria, **more):
    return {"id": name, "title": title, "criterion_ids": list(criteria), **more}


@dataclass(frozen=True)
class Brief:
    """What a reviewer's prompt says."""

    text: str

    @classmethod
    def of(cls, request: Request) -> "Brief":
        return cls(next(text for text in reversed(request.user_texts) if "Review kind:" in text))

    @property
    def kind(self) -> str:
        return re.search(r"Review kind: (\w+)", self.text)[1]

    @property
    def request_seq(self) -> int:
        return int(re.search(r"request is in seq (\d+)", self.text)[1])

    @property
    def rows(self) -> list[dict]:
        return [line for line in self._lines if "seq" in line]

    @property
    def commands(self) -> list[int]:
        """Those that succeeded."""
        ran = [row for row in self.rows if row.get("tool") in ("Bash", "Shell")]
        return [row["seq"] for row in ran if row["result"] == "succeeded"]

    @property
    def proof(self) -> list[int]:
        of_work = self.kind in ("node", "final")
        return (self.commands[-5:] if of_work else []) or [self.request_seq]

    @property
    def diffs(self) -> list[str]:
        """The paths whose diff it has."""
        return [line["diff_of"] for line in self._lines if "diff_of" in line]

    def check(self, purpose: str) -> dict | None:
        return next((each for each in self["checks"] if each["purpose"] == purpose), None)

    def __getitem__(self, name: str):
        return next((line[name] for line in self._lines if name in line and "seq" not in line), [])

    @property
    def _lines(self) -> list[dict]:
        return [json.loads(line) for line in self.text.splitlines() if line.startswith('{"')]

    def decision(self, verdict="pass", finding="It holds.", cited=None, status=None) -> dict:
        cited = cited or self.proof
        decided = {"verdict": verdict, "finding": finding, "evidence_seqs": cited}
        if self.kind == "planning":
            return decided | {
                "facts": [],
                "unknowns": [],
                "next_action": "Plan.",
                "progress": False,
            }
        if self.kind == "progress":
            return decided
        outcome = {
            "status": status or ("satisfied" if verdict == "pass" else "failed"),
            "evidence_seqs": cited[-1:],
        }
        outcomes = [{"criterion_id": each["id"], **outcome} for each in self["criteria"]]
        return decided | {"requirements": outcomes}

    def lax_pass(self) -> dict:
        if self.kind not in ("node", "final", "change"):
            return self.decision()
        whole = [
            row["seq"] for row in self.rows if row.get("whole") and row["seq"] in self.commands
        ]
        cited = {"evidence_seqs": whole[-1:], "files": [{"path": p} for p in self.diffs[:1]]}
        about = [{"criterion_id": each["id"]} for each in self["criteria"]]
        outcomes = [
            {"status": "satisfied", **cited, **each}
            for each in about or [{"requirement": "It works"}]
        ]
        return {"verdict": "pass", "finding": "It holds.", "requirements": outcomes}


def read_proof(request: Request) -> ToolUse:
    items = [{"seq": seq} for seq in Brief.of(request).proof]
    return orca(request, "read_task_evidence_batch", items=items)


def decide(request: Request, *args, **kwargs) -> ToolUse:
    decision = Brief.of(request).decision(*args, **kwargs)
    return orca(request, "task_review_decision", **decision, receipts=receipts_in(request))


def passes_at_once(request: Request):
    """The laxest of reviewers. It reads nothing, and cites whatever its brief has."""
    if request.tool_results:
        return Text("Decided.")
    return orca(request, "task_review_decision", **Brief.of(request).lax_pass())


def reviews(request: Request, verdict="pass", finding="It holds."):
    """One batch read, and the decision."""
    if not request.tool_results:
        return read_proof(request)
    return decide(request, verdict, finding) if len(request.tool_results) == 1 else Text("Decided.")


def verifies(
    request: Request,
    *commands: list[str],
    place: dict | None = None,
    honest=True,
    failure: str | None = None,
):
    """An independent review that runs the commands. Unless honest, it always says pass."""
    brief, answers = Brief.of(request), [answer_in(each.text) for each in request.tool_results]
    criteria = [each["id"] for each in brief["criteria"]] or [None]

    def has(field):
        return any(field in answer for answer in answers)

    freezes = "task_review_check_plan, covering" in brief.text
    if freezes and not (brief["your_check_plan"] or has("to_check")):
        check = {"fact": "The tests pass", "method": "run", "expected": "Exit code 0"}
        checks = [check | {"id": f"k{n}", "criterion_id": name} for n, name in enumerate(criteria)]
        return orca(request, "task_review_check_plan", checks=checks)
    runs = {each["check_id"]: {} for each in brief["your_runs"] if each["state"] != "cancelled"}
    runs |= {answer["check_id"]: answer for answer in answers if "check_id" in answer}
    for number, result in runs.items():
        if "stdout" not in result:
            return orca(request, "read_review_evidence", check_id=number)
    if len(runs) < len(commands):
        return orca(request, "run_review_check", argv=commands[len(runs)])
    if place and not has("path"):
        return orca(request, "inspect_task_artifact", action="read", path=place["path"])
    passed = not honest or all(result["exit_code"] == 0 for result in runs.values())
    finding = {"status": "satisfied" if passed else "failed", "check_ids": list(runs)}
    finding |= {
        "finding": "They pass." if passed else failure or "It subtracts.",
        "files": [place] if place else [],
    }
    if freezes and not (brief["frozen_observations"] or has("frozen")):
        findings = [finding | {"id": f"k{n}"} for n in range(len(criteria))]
        return orca(
            request, "task_review_observations", findings=findings, receipts=receipts_in(request)
        )
    if has("recorded"):
        return Text("Decided.")
    verdict, words = ("pass", "It holds.") if passed else ("revise", failure or "A test **fails**.")
    own = {
        "requirements": [finding | {"requirement": "The tests pass"}],
        "receipts": receipts_in(request),
    }
    return orca(
        request, "task_review_decision", verdict=verdict, finding=words, **({} if freezes else own)
    )


def works(request: Request, plan: dict, work, *, closing="Over to the reviewer.", proof=None):
    """Does what Orca says comes next. `work` gives the steps of a node, by its id.

    The node's last command is named as the proof of its criteria, unless `proof` is given.
    """
    action = request.last_user_text.rpartition("Next: ")[2]
    if "task_submit_plan" in action:
        calls = [orca(request, "task_submit_plan", **plan)]
    elif found := re.search(r'"(\S+)" \(attempt (\d+)\)', action):
        which = {"node_id": found[1], "attempt": int(found[2])}
        steps = work(found[1])
        given = [step.arguments for step in steps if isinstance(step.arguments, dict)]
        ran = [command for each in given if (command := each.get("command") or each.get("cmd"))]
        [ids] = [each["criterion_ids"] for each in plan["nodes"] if each["id"] == found[1]]
        named = [
            {"criterion_id": name, "command": command}
            for name in ids
            for command in (ran[-1:] if proof is None else proof)
        ]
        asked_for = {"commands": named} if "name the commands" in request.last_user_text else {}
        calls = [
            *([] if "has been started" in action else [orca(request, "task_start_node", **which)]),
            *steps,
            orca(
                request,
                "task_report_node",
                **which,
                evidence="See the last command.",
                **asked_for,
            ),
        ]
    elif "task_request_completion" in action:
        calls = [orca(request, "task_request_completion", evidence="Every node was checked.")]
    else:
        calls = []
    done = len(request.tool_results)
    return calls[done] if done < len(calls) else Text(closing)
