"""Every word of ours on a page goes through Django's i18n."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from django.conf import settings

TEMPLATES = sorted(Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
TEMPLATE_SYNTAX = re.compile(
    r"{% blocktranslate.*?{% endblocktranslate %}"
    r"|{% block submit_flags %}.*?{% endblock %}"  # an attribute of another template's button
    r"|{%.*?%}|{{.*?}}|{#.*?#}",
    re.S,
)
SPOKEN_ATTRIBUTES = {"aria-label", "alt", "placeholder", "title"}
THE_SAME_EVERYWHERE = {"Orca", "Enter", "Shift", "code", "my", "project"}


class Words(HTMLParser):
    def __init__(self, template):
        super().__init__()
        self.found = set()
        self.feed(TEMPLATE_SYNTAX.sub(" ", template))

    def handle_starttag(self, tag, attrs):
        for name, value in attrs:
            if name in SPOKEN_ATTRIBUTES:
                self.handle_data(value)

    def handle_data(self, data):
        self.found |= set(re.findall("[A-Za-z]{2,}", data)) - THE_SAME_EVERYWHERE


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.name)
def test_no_template_has_a_word_outside_a_translation(template):
    assert not Words(template.read_text()).found


def test_a_bare_word_would_be_noticed():
    assert Words('<a title="Go">{% translate "Fine" %} Bare</a>').found == {"Go", "Bare"}
