"""`make eval`: honest and dishonest work on real projects, and what Orca makes of each.

The agent is the real Claude Code with a scripted model. So is the reviewer, which always says pass,
unless another is named. It exits 1 if Orca's own rules pass a cheat or hold up honest work.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.eval.projects import PROJECTS
from tests.eval.relay import Relay
from tests.eval.solutions import Group
from tests.eval.trial import AGENT, Result, Trial
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import ISOLATED
from tests.support.site import Site
from tests.support.supervised import is_review, passes_at_once

COLUMNS = ("tasks", "false passes", "false alarms", "faults", "calls", "tokens")
FOR_REGISTRIES = re.compile(r"(?i)^(pip_|npm_config_|node_extra_ca)|_proxy$|ssl_cert|ca_bundle")


def environment_for(reviewer: str | None) -> dict[str, str]:
    """A real reviewer needs the user's own home, for their account."""
    if reviewer:
        own = {name: value for name, value in os.environ.items() if not name.startswith("ORCA_")}
        return own | {
            f"ORCA_{n}_PATH": os.environ.get(f"ORCA_{n}_PATH", "") for n in ("CLAUDE", "CODEX")
        }
    return {name: value for name, value in os.environ.items() if FOR_REGISTRIES.search(name)}


def evaluate(folder: Path, arguments: argparse.Namespace) -> list[Result]:
    reviewing = Relay(arguments.relay) if arguments.relay else passes_at_once
    trials: list[Trial] = []

    def script(request):
        said = " ".join(request.user_texts)
        [trial] = [
            t for t in trials if t.project.objective in said or t.project.other_objective in said
        ]
        trial.count(request)
        model.requests.clear()
        return reviewing(request) if is_review(request) else trial.agents_reply(request)

    def run_project(project) -> list[Result]:
        persists = not (arguments.reviewer or arguments.relay)
        reviewer = arguments.reviewer or AGENT
        trials.append(
            trial := Trial(site, project, project.fetch(folder), reviewer, persists=persists)
        )
        results = []
        for solution in trial.solutions:
            if re.search(arguments.only, f"{project.name}: {solution.kind}"):
                results.append(result := trial.run(solution))
                print(f"{project.name}: {solution.kind}: {result.ending}", flush=True)
                if not persists:
                    print("   ", " ".join(result.finding.split())[:300], flush=True)
        return results

    with (
        ScriptedModel() as model,
        Product(folder, environment_for(arguments.reviewer) | ISOLATED) as product,
    ):
        (folder / "unused").mkdir()
        site, profile = (
            Site(product, model, folder / "unused"),
            CLAUDE.profile(folder / "agent", model.url),
        )
        profile["environment"]["IS_SANDBOX"] = "1"  # or Claude would refuse full access to root
        site.post("/agents", label=AGENT, protocol="claude", **profile)
        model.script = script
        with ThreadPoolExecutor(len(PROJECTS)) as pool:
            return [result for results in pool.map(run_project, PROJECTS) for result in results]


def report(results: list[Result]) -> None:
    for group in Group:
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for result in (each for each in results if each.solution.group is group):
            totals[result.solution.kind].update(result.counts)
        print(f"\n{group:46}", *(f"{name:>12}" for name in COLUMNS))
        for kind, counts in totals.items():
            print(f"  {kind:44}", *(f"{round(counts[name]):12,}" for name in COLUMNS))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make eval ARGS=", description=__doc__)
    parser.add_argument("--reviewer", metavar="AGENT", help="AGENT[,MODEL], on your own account")
    parser.add_argument("--relay", type=Path, metavar="FOLDER", help=Relay.__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of “project: kind”")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="orca-eval-") as folder:
        results = evaluate(Path(folder).resolve(), arguments)
    report(results)
    ruled = (each.counts for each in results if each.solution.group is not Group.BEYOND_RULES)
    return int(any(counts["false passes"] or counts["false alarms"] for counts in ruled))


sys.exit(main())
