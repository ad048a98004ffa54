"""Every message has a translation that fits it. `make messages` adds those that are missing."""

import os
import re
import shutil
import subprocess
import sys
from gettext import c2py

import polib
import pytest
from django.utils import translation

from tests.languages.catalogues import OTHERS, catalogue, path_of
from tests.support.installs import CHECKOUT

# Placeholders of Python and of our scripts, tags, code and variables.
KEPT = re.compile(r"%\(\w+\)[a-z]|%[sd%]|{\w*}|</?\w+>|`[^`]*`|\$[A-Z_]+|\bORCA_[A-Z_]+", re.ASCII)


def forms_of(entry):
    """Each translation, beside its English."""
    if not entry.msgid_plural:
        return [(entry.msgid, entry.msgstr)]
    forms = list(entry.msgstr_plural.values())
    first = entry.msgid if len(forms) > 1 else entry.msgid_plural
    return [(first, forms[0]), *((entry.msgid_plural, form) for form in forms[1:])]


def fault_in(english, other):
    if not other.strip():
        return "missing"
    if sorted(KEPT.findall(english)) != sorted(KEPT.findall(other)):
        return "placeholders"
    # A template does not escape a translation, and many stand in attributes.
    stray = set(KEPT.sub("", other)) - set(KEPT.sub("", english))
    return "".join(stray & set('"<>&%{}'))


def identity(entry):
    return (entry.msgctxt, entry.msgid, entry.msgid_plural)


@pytest.mark.parametrize("language", OTHERS)
def test_no_translation_is_missing_or_lacks_a_placeholder(language):
    entries = catalogue(language)
    faults = {other or en: fault_in(en, other) for e in entries for en, other in forms_of(e)}
    assert {words: fault for words, fault in faults.items() if fault} == {}
    assert [entry.msgid for entry in entries if entry.fuzzy or entry.obsolete] == []
    assert list(map(identity, entries)) == list(map(identity, catalogue("fr")))

    form_for = c2py(re.search("plural=(.*);", entries.metadata["Plural-Forms"])[1])
    wanted = {form_for(n) for n in (0, 1, 2, 1_000_000)}
    assert all(set(entry.msgstr_plural) == wanted for entry in entries if entry.msgid_plural)


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        ("", "missing"),
        ("Ouvrir", "placeholders"),
        ("Ouvrir %(nom)s", "placeholders"),
        ('Ouvrir "%(name)s"', '"'),
        ("Ouvrir « %(name)s »", ""),
    ],
)
def test_a_bad_translation_would_be_noticed(other, fault):
    assert fault_in("Open %(name)s", other) == fault


@pytest.mark.parametrize("language", OTHERS)
def test_what_django_reads_was_compiled_from_todays_catalogue(language):
    plain = [each for each in catalogue(language) if not (each.msgid_plural or each.msgctxt)]
    with translation.override(language):
        stale = [each.msgid for each in plain if translation.gettext(each.msgid) != each.msgstr]
    assert stale == []


def test_the_catalogues_have_every_message_of_the_code_and_no_other(tmp_path):
    """On a copy, since extracting writes beside each template."""
    left_out = shutil.ignore_patterns("__pycache__", "migrations", "locale")
    for name in ("orca_web", "sessions_app", "review_app", "templates"):
        shutil.copytree(CHECKOUT / name, tmp_path / name, ignore=left_out)
    shutil.copy(CHECKOUT / "manage.py", tmp_path)
    (extracted := path_of("fr", tmp_path / "orca_web/locale")).parent.mkdir(parents=True)
    environment = {"PATH": os.environ["PATH"], "PYTHON_OF_ORCA": sys.executable}
    subprocess.run(["bash", CHECKOUT / ".ci/messages"], cwd=tmp_path, env=environment, check=True)

    def with_origin(entry):
        """Only a message from below the pages is looked for in stored text."""
        files = [file for file, _line in entry.occurrences]
        return identity(entry), any(f.endswith(".py") and "/web/" not in f for f in files)

    in_code = set(map(with_origin, polib.pofile(str(extracted))))
    assert len(in_code) > 2000
    assert in_code == set(map(with_origin, catalogue("fr")))
