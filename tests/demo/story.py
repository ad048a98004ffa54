"""A small repository, and what the scripted model does in it."""

import json
import re

from tests.support.model_api.model_script import HttpError, Text, Thinking, ToolUse, steps

VIEWS = """from accounts.forms import SignInForm
from web import login, redirect, render


def sign_in(request):
    form = SignInForm(request.POST)
    if form.is_valid():
        login(request, form.user)
        return redirect("home")
    return render("sign_in.html", form)
"""
FILES = {
    "README.md": "# Storefront\n\nA throwaway repository for trying Orca.\n",
    ".gitignore": "__pycache__/\n",
    "accounts/__init__.py": "",
    "accounts/views.py": VIEWS,
}
THROTTLE = '''import time
from collections import defaultdict

LIMIT, WINDOW = 5, 60
_tries = defaultdict(list)


def hit(address):
    """Seconds to wait, or 0 if this try may go ahead."""
    now, tries = time.monotonic(), _tries[address.casefold()]
    tries[:] = [moment for moment in tries if now - moment < WINDOW]
    if len(tries) >= LIMIT:
        return round(WINDOW - (now - tries[0]))
    tries.append(now)
    return 0
'''
CHECK = "python3 -c \"from accounts.throttle import hit; print([hit('a') for _ in range(6)])\""
SLOW = "for n in $(seq 100); do echo test $n; sleep 1; done"
SUMMARY = """Sign-in now allows **5 tries a minute** for each account.

| Try | Answer |
| --- | --- |
| 1 to 5 | goes ahead |
| 6 and on | `429`, with `Retry-After` |

The limiter is in `accounts/throttle.py:10`, and folds the address's case first:

```python
now, tries = time.monotonic(), _tries[address.casefold()]
```
"""
MENU = """I am a **scripted model**, so I know only a few parts. Use one of these words:

- **limit**: I edit files and run a command, asking first
- **question**: I ask you one
- **plan**: in the *Plan only* mode, I propose one
- **slow**: I run a long command, for you to stop
- **fail**: the model's server answers with an error

I can also play both sides of `/task` and `/review`.
"""
QUESTION = {
    "question": "Where should the counts be kept?",
    "header": "Storage",
    "multiSelect": False,
    "options": [
        {"label": "In memory", "description": "Simple, and lost on restart"},
        {"label": "In Redis", "description": "Shared between processes"},
    ],
}


def spoken(text, kind=Text):
    return kind(*re.findall(r"\S+\s*", text), delay=0.025)


def limit(request):
    if request.tool_results and request.tool_results[-1].failed:
        return spoken("That step did not go through, so I have stopped there.")
    check = "    if form.is_valid():\n"
    guard = (
        "    if wait := throttle.hit(form.address):\n"
        '        return render("too_many.html", status=429, retry_after=wait)\n'
    )
    edit = {"file_path": "accounts/views.py", "old_string": check, "new_string": guard + check}
    return steps(
        [
            spoken("I should see how the view signs people in before I change it.", Thinking),
            ToolUse("Read", {"file_path": "accounts/views.py"}),
        ],
        ToolUse("Write", {"file_path": "accounts/throttle.py", "content": THROTTLE}),
        ToolUse("Edit", edit),
        ToolUse("Bash", {"command": CHECK, "description": "Try six sign-ins in a row"}),
        spoken(SUMMARY),
    )(request)


def question(request):
    if not request.tool_results:
        return ToolUse("AskUserQuestion", {"questions": [QUESTION]})
    return spoken("Thank you. A real model would go on from your answer.")


def plan(request):
    # Claude names a file for the plan, and shows the user what is in it.
    file = re.search(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(request.body))
    if not file:
        return spoken("Switch to *Plan only*, below, and ask again.")
    text = "## Move to Postgres 17\n\n1. Dump the database\n2. Restore it\n3. Run the tests\n"
    return steps(
        ToolUse("Write", {"file_path": file[0], "content": text}),
        ToolUse("ExitPlanMode", {}),
        spoken("Understood. A real model would go on from your decision."),
    )(request)


PARTS = {
    "limit": limit,
    "question": question,
    "plan": plan,
    "slow": steps(
        ToolUse("Bash", {"command": SLOW, "description": "Stand in for a long test run"}),
        spoken("It has ended."),
    ),
    "fail": steps(HttpError(503, "The scripted model is unavailable, as you asked.")),
}


def script(request):
    for cue, part in PARTS.items():
        if cue in request.last_user_text.lower():
            return part(request)
    return spoken(MENU)
