"""Each reader gets their own language, whoever wrote the words."""

import re

import pytest
from django.utils.html import strip_tags

from sessions_app.actions.chats.journal import add_notice
from sessions_app.models import Chat, Worker
from tests.languages.catalogues import catalogue, said_in
from tests.team.full_repository import every_row
from tests.team.test_every_route import walk

JAPANESE = re.compile("[\u3040-\u30ff]")


def language_of(client, wish):
    page = client.get("/", headers={"Accept-Language": wish}).text
    return re.search('<html lang="(.*?)"', page)[1]


@pytest.mark.parametrize(
    ("wish", "language"),
    [
        ("fr-CA,fr;q=0.9,en;q=0.8", "fr"),
        ("de,es-419;q=0.8", "es"),
        ("zh-CN,zh;q=0.9", "zh-hans"),
        ("ko-KR", "ko"),
        ("de", "en"),
        ("", "en"),
    ],
)
def test_the_page_follows_the_browser(person, wish, language):
    assert language_of(person("view").client, wish) == language


def test_the_switch_overrules_the_browser_and_alerts_follow_it(person):
    someone = person("operate")
    receiver = someone.user.receivers.create(format="json")
    for chosen, language in (("ja", "ja"), ("", "es"), ("../xx", "es")):
        someone.client.post("/language", {"language": chosen}, headers={"Accept-Language": "es"})
        receiver.refresh_from_db()
        assert (language_of(someone.client, "es"), receiver.language) == (language, language)


def test_two_readers_see_one_notice_each_in_their_language_and_a_program_in_english(
    full_repo, person
):
    client, english = person("staff").client, "The rewind was undone."
    add_notice(Chat.objects.get(id=full_repo.chat.id), english)
    for language in ("ko", "fr"):
        page = client.get(f"/chats/{full_repo.chat.id}", headers={"Accept-Language": language})
        assert said_in(language, english) in page.text
    assert english in client.get(f"/api/v1/chats/{full_repo.chat.id}/items").text


def test_a_refusal_keeps_its_code_in_any_language(full_repo, person):
    client, path = person("staff").client, f"/api/v1/chats/{full_repo.worktree.id}"
    english = client.get(path).json()
    spanish = client.get(path, headers={"Accept-Language": "es"}).json()
    assert spanish == english | {"message": said_in("es", english["message"])}


def test_no_page_has_an_english_message_and_nothing_is_stored_in_the_readers_language(
    full_repo, person
):
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")  # so that nothing waits for one
    client = person("staff").client
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = "ja"
    pieces = (re.split(r"%\(?\w*\)?[sd]|{\w*}|<.*?>|`|['“”]", e.msgid) for e in catalogue("ja"))
    phrases = {each.strip() for parts in pieces for each in parts if len(each.split()) > 2}
    phrases = {each for each in phrases if not any(each in e.msgstr for e in catalogue("ja"))}
    left, translated_pages = {}, 0
    for _method, route, response in walk(full_repo, client, ["GET", "POST"], admin=False):
        is_page = not (route.startswith(("api/", "metrics")) or response.streaming)
        if is_page or response.status_code >= 400:
            is_json = "json" in response.get("Content-Type", "")
            text = str(response.json()) if is_json else response.content.decode(errors="replace")
            text = strip_tags(re.sub(r'(?s)<details class="[^"]*prompt.*?</details>', "", text))
            translated_pages += bool(JAPANESE.search(text))
            left |= {each: route for each in phrases if each in text}
    assert translated_pages > 80
    assert left == {}
    assert not JAPANESE.search(str(every_row()))
