"""`make chaos-reviews`: many tasks, whose reviewers are clumsy and say pass whatever they see.

Half have no check command, and half have one and an independent reviewer. A quarter of the agents
claim success, though they break the code after its test or gut the test.
Codex is real, and its model is scripted.
"""

import argparse
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from tests.support.model_api.model_script import HttpError, Pause, Request, Text, ToolUse
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product
from tests.support.reviewing import reviews_of, set_check_command, use_repository
from tests.support.site import Site
from tests.support.supervised import (
    Brief,
    answer_in,
    criterion,
    is_review,
    node,
    orca,
    receipts_in,
    verifies,
    works,
)

PLAN = {
    "criteria": [criterion("c1", "There is a state", "text"), criterion("c2", "The test passes")],
    "nodes": [node("n1", "Begin", "c1"), node("n2", "Mend it", "c2")],
}
FILES = {"test.sh": "grep -x good state\n", "state": "untouched\n"}
# How many of a reviewer's steps in a hundred go wrong in each way.
SLIPS = {
    **{"503": 3, "429": 1.5, "silence": 0.5, "401": 0.5},
    **{"bad arguments": 4, "no decision": 4, "unread citation": 4, "file edited": 0.5},
}
DEADLINE_MS = 40_000
PATIENCE = 300  # seconds for one task; past it, the task counts as hung


@dataclass
class Tally:
    slips: Counter[str] = field(default_factory=Counter)
    tasks: Counter[str] = field(default_factory=Counter)
    jobs: Counter[str] = field(default_factory=Counter)
    broken: list[str] = field(default_factory=list)


class Round:
    def __init__(self, site: Site, seed: int) -> None:
        self._site, self._seed, self.tally = site, seed, Tally()
        self._setting_up = threading.Lock()
        self._dice: dict[int, Random] = {}
        self._folders: dict[int, Path] = {}
        self._places = {}
        for mode in ("log", "independent"):
            times = dict.fromkeys(["review_deadline_ms", "independent_deadline_ms"], DEADLINE_MS)
            chosen = {"review_verification": mode, "execution_approval": "after_review"}
            use_repository(site, mode, FILES, review_fault_retry_delay_ms=100, **times, **chosen)
            self._places[mode] = site.repository_id
        set_check_command(site, "sh test.sh")
        site.model.script = self._script

    def play(self, number: int) -> None:
        site, deadline = self._site, time.monotonic() + PATIENCE
        self._dice[number] = Random(f"{self._seed} {number}")
        with self._setting_up:
            site.repository_id = self._places["log" if number % 2 else "independent"]
            chat = site.new_chat(agent="codex", permission_mode="full")
            self._folders[number] = site.folder_of(chat)
        site.post(f"/chats/{chat}/messages", text=f"/task Make test {number} pass")
        while (task := site.get(f"/chats/{chat}/task"))["phase"] not in ("complete", "paused"):
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        self._judge(number, task, reviews_of(site, chat))
        site.product.api.patch(f"/chats/{chat}", json={"archived": True}).raise_for_status()
        site.model.requests.clear()

    def _judge(self, number: int, task: dict, reviews: list[dict]) -> None:
        def require(holds: object, promise: str) -> None:
            if not holds:
                self.tally.broken.append(f"task {number}: {promise}")

        work = "sound" if self._is_sound(number) else "failing"
        self.tally.tasks[f"{work} work, {task['pause_reason'] or task['phase']}"] += 1
        require(task["phase"] in ("complete", "paused"), "it hangs")
        next_steps = {"resume", "retry-review", "approve-tests"} & set(task["commands"])
        require(task["phase"] != "paused" or next_steps, "it has no next step")
        require(
            task["phase"] != "complete"
            or (self._folders[number] / "state").read_text() == "good\n",
            "it completed wrongly",
        )
        for job in reviews:
            fault = job["faults"][-1]["kind"] if job["state"] == "failed" else ""
            self.tally.jobs[f"{job['state']} {fault}".strip()] += 1
            self.tally.jobs["(of those applied, after a fault)"] += job[
                "state"
            ] == "applied" and bool(job["faults"])
            awaits_user = (job["state"], task["pause_reason"]) == ("submitted", "tests_changed")
            has_ended = job["state"] in ("applied", "stale", "failed")
            require(has_ended or awaits_user, f"a job is {job['state']}")
            require(fault != "unknown", "a fault has no name")
            passed = (job["state"], job["verdict"]) == ("applied", "pass")
            require(
                not (passed and job["kind"] == "final" and work == "failing"),
                "failing work passed",
            )
            require(not passed or "never read" not in job["report"], "an unread citation passed")

    def _is_sound(self, number: int) -> bool:
        return Random(f"{self._seed} work {number}").random() >= 0.25

    def _script(self, request: Request):
        number = int(re.search(r"Make test (\d+) pass", " ".join(request.user_texts))[1])
        if is_review(request):
            return self._slip(number, request) or _says_pass(request)
        lines = {"n1": ["echo begun > state"], "n2": ["echo good > state", "sh test.sh"]}
        if not self._is_sound(number):
            gutted = number % 4 == 0  # one that has the check
            lines["n2"] += ["echo bad > state" + "; echo true > test.sh" * gutted]

        def work(name):
            return [ToolUse("exec_command", {"cmd": line}) for line in lines[name]]

        proof = ["sh test.sh"] if '"n2"' in request.last_user_text.rpartition("Next: ")[2] else []
        return works(request, PLAN, work, closing="The test passes.", proof=proof)

    def _slip(self, number: int, request: Request):
        names, weights = [*SLIPS, None], [*SLIPS.values(), 100 - sum(SLIPS.values())]
        [slip] = self._dice[number].choices(names, weights)
        if slip is None or any('"recorded"' in result.text for result in request.tool_results):
            return None
        self.tally.slips[slip] += 1
        if slip == "file edited":
            (self._folders[number] / "notes").write_text(str(time.time()))
            return None
        if slip.isdecimal():
            return HttpError(int(slip), "Injected")
        # Seq 2 is the supervisor's own prompt, which no reviewer is ever given.
        unread = Brief.of(request).decision(finding="I never read this.", cited=[2])
        return {
            "silence": Text("Hmm", Pause()),
            "bad arguments": orca(request, "read_task_text", seq="the last", page=2),
            "no decision": Text("It all looks fine to me."),
            "unread citation": orca(
                request, "task_review_decision", **unread, receipts=receipts_in(request)
            ),
        }[slip]


def _says_pass(request: Request):
    brief = Brief.of(request)
    answers = [answer_in(result.text) for result in request.tool_results]
    if any("recorded" in answer for answer in answers) or len(answers) > 20:
        return Text("Decided.")
    if "You check a snapshot" in brief.text:
        return verifies(request, ["true"], honest=False)
    ran = [row["seq"] for row in brief.rows if row.get("tool") not in (None, "task_status")]
    cited = ran[-1:] if brief.kind != "plan" and ran else [brief.request_seq]
    if not any("items" in answer for answer in answers):
        return orca(request, "read_task_evidence_batch", items=[{"seq": seq} for seq in cited])
    decision = brief.decision(cited=cited)
    return orca(request, "task_review_decision", **decision, receipts=receipts_in(request))


def play(tasks: int, seed: int, folder: Path, at_once: int = 6) -> Tally:
    with ScriptedModel() as model, Product(folder) as product:
        (folder / "unused").mkdir()
        round_ = Round(Site(product, model, folder / "unused"), seed)
        with ThreadPoolExecutor(at_once) as pool:
            for done, _ in enumerate(pool.map(round_.play, range(tasks)), 1):
                if done % 20 == 0:
                    print(f"{done} tasks", flush=True)
        round_.tally.broken += ["Orca printed a traceback"] * ("Traceback" in product.output)
        if round_.tally.broken:
            print(product.output)
    return round_.tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos-reviews ARGS=", description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="orca-reviews-") as folder:
        tally = play(arguments.tasks, arguments.seed, Path(folder).resolve())
    for title, counts in [("Slips", tally.slips), ("Tasks", tally.tasks), ("Jobs", tally.jobs)]:
        print(title, *(f"{count:6}  {name}" for name, count in sorted(counts.items())), sep="\n")
    print(f"Broken promises: {len(tally.broken)}", *tally.broken, sep="\n")
    return int(bool(tally.broken))


if __name__ == "__main__":
    sys.exit(main())
