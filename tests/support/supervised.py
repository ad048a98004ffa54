"""Scripted models for a supervised task: an agent that follows the supervisor, and its reviewer.

Both read only what a real model would: the prompt, and the results of their own calls.
"""

import json
import re
from dataclasses import dataclass

from tests.support.model_script import Request, Text, ToolUse


def orca(request: Request, tool: str, **arguments) -> ToolUse:
    """A call of one of our tools, as the API of this request spells it."""
    if "input" in request.body:
        return ToolUse(tool, arguments, namespace="mcp__orca")
    return ToolUse(f"mcp__orca__{tool}" if "system" in request.body else f"orca_{tool}", arguments)


def answer_in(text: str) -> dict:
    """Agents wrap a tool's result in words of their own."""
    return json.JSONDecoder().raw_decode(text, text.index('{"'))[0]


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
        return self.commands[-5:] if self.kind in ("node", "final") else [self.request_seq]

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


def read_proof(request: Request) -> ToolUse:
    items = [{"seq": seq} for seq in Brief.of(request).proof]
    return orca(request, "read_task_evidence_batch", items=items)


def decide(request: Request, *args, **kwargs) -> ToolUse:
    return orca(request, "task_review_decision", **Brief.of(request).decision(*args, **kwargs))


def reviews(request: Request, verdict="pass", finding="It holds."):
    """One batch read, and the decision."""
    if not request.tool_results:
        return read_proof(request)
    return decide(request, verdict, finding) if len(request.tool_results) == 1 else Text("Decided.")


def works(request: Request, plan: dict, work, *, closing="Over to the reviewer."):
    """Does what the supervisor says comes next. `work` gives the steps of a node, by its id."""
    action = request.last_user_text.rpartition("Next: ")[2]
    if "task_submit_plan" in action:
        calls = [orca(request, "task_submit_plan", **plan)]
    elif found := re.search(r'"(\S+)" \(attempt (\d+)\)', action):
        which = {"node_id": found[1], "attempt": int(found[2])}
        calls = [
            orca(request, "task_start_node", **which),
            *work(found[1]),
            orca(request, "task_report_node", **which, evidence="See the last command."),
        ]
    elif "task_request_completion" in action:
        calls = [orca(request, "task_request_completion", evidence="Every node was checked.")]
    else:
        calls = []
    done = len(request.tool_results)
    return calls[done] if done < len(calls) else Text(closing)
