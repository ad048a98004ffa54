"""`make chaos-landings`: the merge queue under seeded kills, judged by what git has at the end."""

import argparse
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.arguments import enter_own_network, positive
from tests.chaos.landings.judge import bases, judge
from tests.chaos.landings.plan import Size
from tests.chaos.landings.record import Record
from tests.chaos.landings.round import play


def figures(record: Record) -> dict[str, Counter[str]]:
    landings, along = Counter[str](), Counter[str]()
    for branch in record.branches:
        for entry in branch.entries:
            landed = entry["state"] == "landed"
            landings["landed" if landed else f"{entry['state']}: {entry['code']}"] += 1
            along["left to the user by a willing agent"] += not (landed or branch.piece.stubborn)
            along["squashed"] += landed and branch.piece.squash
            along["committed by Orca"] += landed and branch.piece.commit
            along["landed with a warning"] += landed and bool(entry["reason"])
        along["Try again, after an agent's turn was cut off"] += branch.retries
        along["prompts about a conflict"] += sum("files conflict" in e for e in branch.received)
        along["prompts about a check"] += sum("did not pass" in e for e in branch.received)
    along["pushes by the colleague"] = len(record.pushed)
    along["commits that a base pointed to"] = sum(len(bases(each)) for each in record.projects)
    along["gits frozen as their worker died"] = record.lingering
    along["repeated requests"] = record.repeats
    along["seconds"] = round(record.seconds)
    return {"Landings": landings, "Kills": record.kills, "Along the way": along}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos-landings ARGS=", description=__doc__)
    for name in "seed", "landings", "kills", "users":
        default = getattr(Size, name)
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"default: {default}")
    parser.add_argument("--fleet", action="store_true", help="two hosts in namespaces; needs root")
    size = Size(**vars(parser.parse_args()))
    if size.landings < 3:
        parser.error("--landings must be 3 or more")
    if size.fleet:
        enter_own_network(parser)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="orca-landings-")).resolve()
    print(f"The repositories and logs are in {folder}, and stay if a promise breaks.", flush=True)
    with play(size, folder, partial(print, flush=True)) as record:
        for title, counts in figures(record).items():
            print(title, *(f"{n:6}  {name}" for name, n in sorted(counts.items())), sep="\n")
        verdict = judge(record)
    for promise, cases in verdict.items():
        print(f"{promise.capitalize()}: {len(cases)}", *(f"  {each}" for each in cases), sep="\n")
    if not (broken := any(verdict.values())):
        shutil.rmtree(folder)
    return int(broken)


sys.exit(main())
