"""Every word of ours on a page goes through Django's i18n."""

import ast
import re
from html.parser import HTMLParser
from pathlib import Path

from django.conf import settings

from tests.support.installs import CHECKOUT

TEMPLATES = sorted(Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
TEMPLATE_SYNTAX = re.compile(
    r"{% blocktranslate.*?{% endblocktranslate %}"
    r"|{% block submit_flags %}.*?{% endblock %}"  # an attribute of another template's button
    r"|{%.*?%}|{{.*?}}|{#.*?#}",
    re.S,
)
SPOKEN_ATTRIBUTES = {"aria-label", "alt", "placeholder", "title"}
THE_SAME_EVERYWHERE = {"Orca", "Enter", "Shift", "code", "my", "project"}
SOURCES = {
    str(path.relative_to(CHECKOUT)): path.read_text()
    for app in ("sessions_app", "review_app")
    for path in (CHECKOUT / app).rglob("*.py")
}
FOR_THE_USER = {"Refusal", "BadInput", "NotFound", "Unavailable", "Forbidden", "GitError"}
FOR_THE_USER |= {"Problem", "Failure", "Notice", "add_notice"}
# Their words are not stored, or become the user's own.
TRANSLATE_AT_ONCE = {
    *("sessions_app/admin.py", "sessions_app/apps.py", "review_app/apps.py"),
    *("sessions_app/models/chats.py", "sessions_app/queries/alerts.py"),
    *("sessions_app/actions/chats/comments.py", "sessions_app/actions/chats/forking.py"),
}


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


def test_no_template_has_a_word_outside_a_translation():
    found = {str(each): Words(each.read_text()).found for each in TEMPLATES}
    assert {name: words for name, words in found.items() if words} == {}


def test_a_bare_word_would_be_noticed():
    assert Words('<a title="Go">{% translate "Fine" %} Bare</a>').found == {"Go", "Bare"}


def bare_sentences(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    for call in calls:
        for given in call.args if getattr(call.func, "id", "") in FOR_THE_USER else ():
            parts = given.values if isinstance(given, ast.JoinedStr) else [given]
            words = "".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
            if re.search("[A-Za-z]{2} [a-z]{2}", words):
                yield words


def test_no_refusal_or_notice_has_a_bare_sentence():
    assert list(bare_sentences('Notice("a b", _("It is"), f"No {x} is here")')) == ["No  is here"]
    found = {name: list(bare_sentences(source)) for name, source in SOURCES.items()}
    assert {name: words for name, words in found.items() if words} == {}


def test_only_pages_translate_at_once_so_that_what_is_stored_is_english():
    at_once = {
        name
        for name, source in SOURCES.items()
        if re.search(r"django.utils.translation import .*gettext", source)
    }
    assert {
        name for name in at_once if not re.search("/(web|templatetags)/", name)
    } == TRANSLATE_AT_ONCE
