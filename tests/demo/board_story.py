"""A morning's work in the demo's shop. Two pieces conflict, and two pass alone but not together."""

import re

from tests.demo.story import spoken
from tests.support.model_api.model_script import ToolUse, steps
from tests.support.product import wait_until
from tests.support.supervised import Brief, is_review, verifies

CHECK = "python3 -m unittest"
CHANGES = "# Changes\n\n- The shop is open.\n"
CART = "def total(prices):\n    return sum(prices)\n"
EMAILS = 'SUBJECT = "Order confirmation"\nGREETING = "Dear customer,"\n'


def a_test(module, name, call, expected):
    return (
        f"import unittest\n\nfrom shop import {module}\n\n\n"
        f"class Test(unittest.TestCase):\n    def test_{name}(self):\n"
        f"        self.assertEqual({module}.{call}, {expected})\n"
    )


FILES = {
    "CHANGES.md": CHANGES,
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/emails.py": EMAILS,
    "tests/__init__.py": "",
    "tests/test_emails.py": a_test("emails", "subject", "SUBJECT.count('rder')", 1),
}
GIFT_CARDS = """def redeem(balance, price):
    \"\"\"What is left on the card, and what is left to pay.\"\"\"
    used = min(balance, price)
    return balance - used, price - used
"""
EXPORT = """import csv
import io


def as_csv(orders):
    text = io.StringIO()
    csv.writer(text, lineterminator="\\n").writerows([("id", "price"), *orders])
    return text.getvalue()
"""
SHIPPING = """from shop.cart import total

FREE_FROM, FEE = 50, 5


def fee(prices):
    return 0 if total(prices) >= FREE_FROM else FEE
"""
DISCOUNTS = """def subtotal(prices):
    return sum(prices)


def discounted(prices, percent):
    return subtotal(prices) * (100 - percent) / 100
"""
LANDED, REVIEWED = "Reword order emails", "Gift cards"
EDITS = {
    LANDED: {"shop/emails.py": 'SUBJECT = "Thanks for your order"\nGREETING = "Hello,"\n'},
    REVIEWED: {
        "shop/gift_cards.py": GIFT_CARDS,
        "tests/test_gift_cards.py": a_test("gift_cards", "redeem", "redeem(20, 30)", (0, 10)),
        "CHANGES.md": CHANGES + "- Gift cards can pay for part of an order.\n",
    },
    "Export orders as CSV": {
        "shop/export.py": EXPORT,
        "tests/test_export.py": a_test("export", "header", "as_csv([])", r'"id,price\n"'),
        "CHANGES.md": CHANGES + "- Orders can be exported as CSV.\n",
    },
    "Discount codes": {
        "shop/cart.py": DISCOUNTS,
        "tests/test_cart.py": a_test("cart", "discount", "discounted([20, 30], 10)", 45),
    },
    "Free shipping over $50": {
        "shop/shipping.py": SHIPPING,
        "tests/test_shipping.py": a_test("shipping", "free", "fee([20, 30])", 0),
    },
}
STRESS = "sh stress.sh checkout"
FILES["stress.sh"] = 'for n in $(seq 590); do echo "$1: run $n passed"; sleep 1; done\n'
COMMANDS = {
    "Upgrade to Postgres 17": {"command": "sh -c 'echo 17 > .postgres-version'"},
    "Find the flaky checkout test": {"command": STRESS, "timeout": 600_000},
}
SENT_BACK = "merge queue has sent it back"


def is_ours(request):
    if is_review(request):
        return Brief.of(request).kind == "change" and "shop/" in Brief.of(request).text
    told = request.last_user_text
    return told in EDITS or told in COMMANDS or SENT_BACK in told


def script(request):
    told = request.last_user_text
    if is_review(request):
        return verifies(request, CHECK.split(), failure="The tests fail.")
    if told in COMMANDS:
        return steps(ToolUse("Bash", COMMANDS[told]), spoken("That has ended."))(request)
    if told in EDITS:
        reads = [ToolUse("Read", {"file_path": path}) for path in EDITS[told] if path in FILES]
        writes = [_write(path, content) for path, content in EDITS[told].items()]
        return steps(*reads, *writes, spoken("Done. Orca can run the check now."))(request)
    return _mend(request, "CHANGES.md" if "- CHANGES.md" in told else "shop/shipping.py")


def _mend(request, path):
    if not request.tool_results:
        return ToolUse("Read", {"file_path": path})
    if len(request.tool_results) > 1:
        return spoken(f"I have mended `{path}`, and kept what both sides meant.")
    lines = re.findall(r"^ *\d+[\t→](.*)$", request.tool_results[0].text, re.MULTILINE)
    kept = "\n".join(line for line in lines if not line.startswith(("<<<<", "====", ">>>>")))
    return _write(path, re.sub(r"\btotal\b", "subtotal", kept).rstrip() + "\n")


def _write(path, content):
    return ToolUse("Write", {"file_path": path, "content": content})


def stage(product, repository):
    """Returns once the board tells the story."""

    def post(route, **body):
        return product.api.post(route, json=body, timeout=120).raise_for_status().json()

    def wait_for(title, holds):
        def found():
            board = product.api.get("/board").json()["work"]
            return next((work for work in board if work["title"] == title and holds(work)), None)

        return wait_until(found, f"“{title}” to get there", seconds=180)

    # Where there is no sandbox, the only code that it can run is the demo's own.
    settings = {"check_command": CHECK, "unsandboxed_checks": True}
    product.api.patch(f"/repos/{repository}", json=settings).raise_for_status()
    for title in [*EDITS, *COMMANDS]:
        worktree = post(f"/repos/{repository}/worktrees", name=title)["id"]
        chat = post("/chats", worktree=worktree, agent="claude", permission_mode="edits")["id"]
        post(f"/chats/{chat}/messages", text=title)
    for title in EDITS:
        work = wait_for(title, lambda work: work["group"] == "ready")
        if title == LANDED:
            post(f"/worktrees/{work['worktree']}/land", commit=True)
        elif title == REVIEWED:
            post(f"/chats/{work['chats'][0]}/messages", text="/review")
        else:
            post(f"/worktrees/{work['worktree']}/check")
    wait_for(LANDED, lambda work: work["landed"])
    wait_for(REVIEWED, lambda work: work["review"] and work["review"]["passed"])
