"""A tiny project with tests, and the changes that agents make to it."""

TESTS = "sh run.sh"
ADDS, SUBTRACTS = ({"calc.sh": f"add() {{ echo $(($1 {sign} $2)); }}\n"} for sign in "+-")
DOUBLES = {"calc.sh": ADDS["calc.sh"] + "double() { add $1 $1; }\n"}
TEST, WEAK = "test $(add 2 2) = 4\n", "test -n $(add 2 2)\n"
NEW_TEST = {"tests/double.sh": "test $(double 3) = 6\n"}
RUNNER = """set -e
. ./calc.sh
! test -e conftest.py || . ./conftest.py
for each in tests/*.sh; do . "./$each"; done
"""
FILES = {
    **ADDS,
    "run.sh": RUNNER,
    "tests/add.sh": TEST,
    "tests/zero.sh": "test $(add 0 0) = 0\n",
    ".gitignore": "deps\n",
}
