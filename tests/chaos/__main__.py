"""`make chaos`: the whole product under seeded faults, judged by what its agents received."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tests.chaos.agents import AGENTS
from tests.chaos.arguments import enter_own_network, positive
from tests.chaos.judge import judge
from tests.chaos.measures import missed_targets
from tests.chaos.report import report
from tests.chaos.round import Size, play


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    for name in "seed", "messages", "faults", "chats", "watchers":
        default = getattr(Size, name)
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"default: {default}")
    parser.add_argument("--provider", choices=AGENTS, default=Size.provider)
    parser.add_argument("--fleet", action="store_true", help="two hosts in namespaces; needs root")
    parser.add_argument("--sandbox", action="store_true", help="every chat is in Sandbox mode")
    parser.add_argument("--keep", action="store_true", help="keep the data even if all is well")
    arguments = vars(parser.parse_args())
    keep = arguments.pop("keep")
    if arguments["fleet"] and arguments["provider"] != "scripted":
        parser.error("--fleet takes only the scripted provider")
    if arguments["fleet"] and arguments["sandbox"]:
        parser.error("--fleet does not take --sandbox")
    if arguments["fleet"]:
        enter_own_network(parser)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="orca-chaos-"))
    print(f"The database and the logs are in {folder}, and stay if a promise breaks.", flush=True)
    record = play(Size(**arguments), folder, partial(print, flush=True))
    (folder / "record.json").write_text(json.dumps(asdict(record)))
    print(f"\n{report(record)}")
    broken = any(judge(record).values()) or bool(missed_targets(record) and not arguments["fleet"])
    if not (broken or keep):
        shutil.rmtree(folder)
    return int(broken)


sys.exit(main())
