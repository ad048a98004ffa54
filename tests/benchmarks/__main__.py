"""`make bench`: every measure of docs/performance.md. It exits 1 if one misses its target."""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import (
    answers,
    board,
    chatting,
    comparison,
    crowd,
    files,
    footprint,
    landing,
    pages,
    rows,
    sandbox,
    terminal,
    worktrees,
)
from tests.support.repositories import ISOLATED

PARTS = {
    "chatting": chatting.measure,
    "pages": pages.measure,
    "comparison": comparison.measure,
    "answers": answers.measure,
    "footprint": footprint.measure,
    "crowd": crowd.measure,
    "worktrees": worktrees.measure,
    "board": board.measure,
    "landing": landing.measure,
    "terminal": terminal.measure,
    "files": files.measure,
    "sandbox": sandbox.measure,
    "soak": partial(footprint.measure, soak_minutes=20),
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all but the last")
chosen = parser.parse_args().parts or list(PARTS)[:-1]
if unknown := set(chosen) - PARTS.keys():
    parser.error(f"there is no part {', '.join(unknown)}")
os.environ.update(ISOLATED)
for name in chosen:
    with tempfile.TemporaryDirectory(prefix="orca-bench-") as scratch:
        PARTS[name](Path(scratch).resolve())
sys.exit(bool(rows.missed))
