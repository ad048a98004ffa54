import pytest

from sessions_app.access import Access
from sessions_app.actions.chats.journal import add_item, save_item
from sessions_app.actions.transaction import changing
from sessions_app.queries import search
from tests.support import records


@pytest.fixture
def say(db):
    chat_id = records.make_chat().id

    def say_(text, kind="assistant", **fields):
        with changing(chat_id) as chat:
            return add_item(chat, kind, text=text, **fields)

    return say_


def found(query, **how):
    return [hit.item.text for hit in search.search(Access(staff=True), query, 10, **how)]


@pytest.mark.parametrize(
    ("text", "query", "match"),
    [
        ("Fix the Rate-Limiter now", "limiter rate", "Limiter"),
        ("call parse_config()", "parse_con", "parse"),
        ("Die Straße ist schön", "STRASSE schon", "Straße"),
        ("Cafe\u0301 crème", "café", "Cafe"),
        ("Исправь ОШИБКУ входа", "ошибку", "ОШИБКУ"),
        ("ログイン画面のバグを直す", "バグ", "バグ"),
        ("修复登录页面的错误", "登录页", "登录页"),
        ("修复登录页面的错误", "错", "错"),
        ("แก้ไขข้อผิดพลาด", "ผิดพลาด", "ผิดพลาด"),
        ("로그인을 고쳐 주세요", "로그인", "로그인"),
        ("यह त्रुटि ठीक करें", "त्रुटि", "त्रुटि"),
        ("أَصْلِحْ الخطأ", "أصلح", "أَصْلِح"),
        ("ship it 🚀", "🚀", "🚀"),
        ("a" * 5000 + " needle " + "b" * 5000, "needle", "needle"),
    ],
    ids=lambda value: value[:8],
)
def test_words_are_found_in_any_script_and_shown_in_their_place(say, text, query, match):
    say(text)
    say("Something else: 别的 другое")
    assert [(hit.item.text, hit.match) for hit in search.search(Access(staff=True), query, 10)] == [
        (text, match)
    ]


@pytest.mark.parametrize(
    "query", ['"', "a OR", "NOT x*", "' | !x:*", "\\", "words:(", "\0\ud800", ""]
)
def test_a_query_is_only_ever_words(say, query):
    say("a plain text")
    assert found(query) == []


def test_every_word_must_match_and_the_latest_comes_first(say):
    items = [say(text) for text in ("red apple", "red pear", "apple, red")]
    assert found("red apple") == ["apple, red", "red apple"]
    assert found("red", before=items[1].id) == ["red apple"]


def test_a_tools_output_is_found_and_a_changed_text_is_found_as_it_is_now(say):
    item = say("Bash make", "tool", data={"output": "undefined symbol"})
    assert found("symbol") == ["Bash make"]
    with changing(item.chat_id) as chat:
        item.data["output"] = "fine"
        save_item(chat, item)
    assert (found("symbol"), found("fine")) == ([], ["Bash make"])


def test_a_call_is_found_once_though_its_approval_repeats_it(say):
    call = say("make quagga", "tool")
    say("make quagga", "request", parent=call)
    say("Which quagga?", "request")
    assert found("quagga") == ["Which quagga?", "make quagga"]


def test_the_longest_message_is_indexed(say):
    say(" ".join(f"{'𐐨' * 20}{number}" for number in range(38_000)))
    assert len(found("𐐨" * 20 + "7")) == 1
