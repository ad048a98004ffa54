import re
from pathlib import Path

from django.conf import settings

SAFARI_NEEDS_A_PREFIX = (
    "user-select",
    "text-size-adjust",
    "backdrop-filter",
    "box-decoration-break",
)


def test_a_property_that_safari_knows_only_by_its_prefix_has_it():
    sheets = Path(settings.STATICFILES_DIRS[0]).glob("css/*.css")
    rules = re.findall(r"{[^{}]*}", "".join(sheet.read_text() for sheet in sheets))
    using = [(rule, name) for rule in rules for name in SAFARI_NEEDS_A_PREFIX if f"{name}:" in rule]
    assert using
    assert [rule for rule, name in using if f"-webkit-{name}:" not in rule] == []
