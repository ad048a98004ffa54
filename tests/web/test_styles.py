import re
from pathlib import Path

from django.conf import settings

SAFARI_NEEDS_A_PREFIX = (
    "user-select",
    "text-size-adjust",
    "backdrop-filter",
    "box-decoration-break",
)
# What a long answer is made of, and what matches anything.
PLENTIFUL = {"", "*", "span", "div", "p", "code", "pre"}


def all_styles() -> str:
    sheets = Path(settings.STATICFILES_DIRS[0]).glob("css/**/*.css")
    return re.sub(r"/\*.*?\*/", "", "".join(sheet.read_text() for sheet in sheets), flags=re.S)


def targets_after_has(styles: str) -> list[str]:
    """The last part of each selector that has `:has()` in an earlier part, less pseudo-classes."""
    targets = []
    for selectors in re.findall(r"([^{};]*:has\([^{};]*){", styles):
        selectors, count = re.sub(r"\[[^]]*]", "[]", selectors), 1
        while count:  # from the innermost brackets outwards
            selectors, count = re.subn(r":([\w-]+)\(([^()]*)\)", _flatten, selectors)
        for selector in selectors.split(","):
            *earlier, last = re.split(r"[\s>+~]+", selector.strip())
            if ":has" in "".join(earlier):
                targets += re.sub(r"::?[\w-]+", "", last).split("|")
    return targets


def _flatten(call: re.Match[str]) -> str:
    name, inside = call.groups()
    if name == "has" or ":has" in inside:
        return ":has"
    return re.sub(r"\s*,\s*", "|", inside) if name in ("is", "where") else ""


def test_a_rule_that_depends_on_has_names_what_it_styles():
    """Chromium pools the targets of all such rules, and restyles them in the whole view whenever
    it gains an element. One `.a:has(.b) > *` anywhere makes that every word of a long answer."""
    slow = ".a:has(.b) > *, .a:not(:has(b, i)) > :not(.c), .a:has(.b) :is(.c, span):hover {}"
    assert targets_after_has(slow) == ["*", "", ".c", "span"]
    targets = targets_after_has(all_styles())
    assert targets
    assert PLENTIFUL.isdisjoint(targets), "Give the rule's target a class."


def test_a_property_that_safari_knows_only_by_its_prefix_has_it():
    rules = re.findall(r"{[^{}]*}", all_styles())
    using = [(rule, name) for rule in rules for name in SAFARI_NEEDS_A_PREFIX if f"{name}:" in rule]
    assert using
    assert [rule for rule, name in using if f"-webkit-{name}:" not in rule] == []
