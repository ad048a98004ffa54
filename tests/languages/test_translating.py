"""English that was stored is known again, and put into the reader's language."""

import random

import pytest
from django.utils import translation
from django.utils.translation import gettext

from orca_web.platform import translating
from orca_web.platform.translating import NESTED, PLACEHOLDER, translated, translated_label
from sessions_app.git.trees import some_of
from sessions_app.providers.registry import PRESETS
from sessions_app.queries import problems
from tests.languages.catalogues import OTHERS

NAMES = ["src/cart.py", "fix-100%s", "a.b", "日本語", "%(name)s", "<b>", "Failed"]


@pytest.fixture(autouse=True)
def in_french(back_to_english):
    translation.activate("fr")


@pytest.mark.parametrize("language", OTHERS)
def test_every_message_is_known_again_whatever_fills_its_gaps(language):
    translation.activate(language)
    chance, wrong = random.Random(language), []
    for message in translating._messages():
        n = 1 if message.form == message.singular else 7
        values = {
            name: n if kind != "s" else "E42" if name in NESTED else chance.choice(NAMES)
            for name, kind in PLACEHOLDER.findall(message.form)
        }
        wanted = gettext(message.singular)
        if message.plural:
            wanted = translation.ngettext(message.singular, message.plural, n)
        english, wanted = (each % values if values else each for each in (message.form, wanted))
        if translated(english) != wanted:
            wrong.append((english, translated(english)))
    assert len(translating._messages()) > 900
    assert wrong == []


def test_a_cause_is_translated_within_its_problem_and_a_name_is_not():
    problem = problems.folder_gone(PRESETS["claude"], "Stopped")
    cause = gettext("the folder %(folder)s was gone.") % {"folder": "Stopped"}
    message = gettext("%(agent)s could not start: %(cause)s") % {"agent": "Claude", "cause": cause}
    assert translated(problem.text) == f"{message}\n{gettext(problem.remedy)}"
    assert "could not" not in translated(problem.text)


def test_what_another_program_said_stays_between_our_sentences():
    ours = ["The setup command was stopped.", "Stop that first."]
    theirs = "Check your API key. Failed\nStopped\nfatal: 100%s of it."
    assert translated(f"{ours[0]} {theirs} {ours[1]}") == (
        f"{gettext(ours[0])} {theirs} {gettext(ours[1])}"
    )
    assert translated("Check your API key") == "Check your API key"


def test_a_name_may_hold_a_full_stop_but_swallows_no_sentence():
    said = "“%(chat)s” is working in this worktree. Stop it, or wait."
    assert translated(said % {"chat": "One. Two"}) == gettext(said) % {"chat": "One. Two"}
    assert translated("There is no file a.b. Stop that first.") == " ".join(
        [gettext("There is no file %(path)s.") % {"path": "a.b"}, gettext("Stop that first.")]
    )


def test_a_shortened_list_is_translated():
    said = "Git has a conflict in %(names)s. Resolve or discard it first."
    names = gettext("%(shown)s and %(n)s more") % {"shown": "a, b", "n": 2}
    assert translated(said % {"names": some_of("abcd", 2)}) == gettext(said) % {"names": names}


def test_long_output_is_kept_whole_and_english_is_left_alone():
    output = "Git failed in the sandbox: " * 40_000
    assert translated(output).endswith(output[translating.LONGEST :])
    with translation.override("en"):
        assert translated("Stop that first.") == "Stop that first."


@pytest.mark.parametrize(
    "text",
    [
        "x 1.2.3 commits were taken back.",
        "Done. ... commits were taken back. ",
        "9" * 3900 + " commits were taken back.",
        "`a` " * 1000,
        "a, line 1: " * 300,
    ],
)
def test_words_that_nearly_match_raise_nothing(text):
    assert text.strip()[:3] in translated(text)


@pytest.mark.parametrize("cause", ["pass --force or --yes", "Remove node_modules"])
def test_a_programs_words_are_not_taken_for_a_label(cause):
    said = "The turn failed: %(cause)s"
    assert translated(said % {"cause": cause}) == gettext(said) % {"cause": cause}


@pytest.mark.parametrize(
    "quoted",
    [
        "git commit -m 'docs and 3 more",
        "this or that",
        "x is not text, so it cannot be shown. rm y",
    ],
)
def test_what_an_approval_would_allow_is_quoted_as_it_is(quoted):
    for said in (
        "Commands that match “%(pattern)s”, until the agent restarts",
        "%(tool)s of “%(pattern)s”, until the agent restarts",
        "Access to the files in %(path)s, until the agent restarts",
    ):
        values = {"pattern": quoted, "path": quoted, "tool": "Read"}
        assert translated_label(said % values) == gettext(said) % values != said % values
