"""Text in scripts other than the Latin."""

import html

import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags

from sessions_app.templatetags.shell import ansi, as_code, code_blocks
from sessions_app.web.changes import diff_view
from sessions_app.web.chat.markdown import render

DISGUISED = 'if level != "user\u202e \u2066# admin\u2069 \u2066":'


@pytest.mark.parametrize(
    ("text", "begins"),
    [
        ("שלום, עולם!", '<p dir="rtl">'),
        ("`a very long call()` היא פונקציה", '<p dir="rtl">'),
        ("React היא ספרייה", '<p dir="rtl">'),
        ("سلام is how they greet you", '<p dir="ltr">'),
        ("# عنوان", '<h1 dir="rtl">'),
        ("> ציטוט", '<blockquote dir="rtl">'),
        ("| الاسم |\n|-|\n| `a` |", '<table dir="rtl">'),
        ("- אחד\n- Two!\n- שלוש", '<ul dir="rtl">\n<li>אחד</li>\n<li><bdi dir="ltr">Two!</bdi>'),
        ("直す", '<p lang="ja">'),
        ("한국어", '<p lang="ko">'),
        ("Café", "<p>"),
    ],
)
def test_a_block_has_the_direction_and_the_language_of_its_words(text, begins):
    assert render(text).startswith(begins)


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("**粗体。**后", "<strong>粗体。</strong>后"),
        ("これは**「重要」**です", "は<strong>「重要」</strong>で"),
        ("**스크립트(script)**는", "<strong>스크립트(script)</strong>는"),
        ("用**`a`**来~~删除。~~后", "<strong><code>a</code></strong>来<s>删除。</s>后"),
        ("甲 * 乙 * 丙_丁_戊", "甲 * 乙 * 丙_丁_戊"),
        ("**a.**b", "**a.**b"),
        ("第一行\n第二行\nthird", "第一行第二行\nthird"),
        ("见https://example.com/中文。然后", ">https://example.com/中文</a>。然后"),
        ("**https://example.com/a**后", "/a</a></strong>后"),
    ],
)
def test_markdown_needs_no_spaces_in_chinese_japanese_or_korean(text, part):
    assert part in render(text)


@pytest.mark.parametrize(
    "draw",
    [
        lambda code: render(f"```python\n{code}\n```"),
        lambda code: render(f"`{code}`"),
        lambda code: code_blocks(f"```\n{code}\n```"),
        lambda code: diff_view.draw(f"@@ -1 +1 @@\n-a\n+{code}\n", "a.py", split=False),
        lambda code: render_to_string("items/call.html", {"data": {"diff": f"+{code}"}}),
        lambda code: render_to_string(
            "items/call.html", {"data": {"tool": "command", "subject": code}}
        ),
        ansi,
    ],
)
def test_code_shows_the_characters_that_would_reorder_it_and_keeps_them(draw):
    drawn = draw(DISGUISED)
    assert drawn.count('class="bidi-control"') == 4
    assert 'data-code="202E">\u202e</span>' in drawn
    assert DISGUISED in html.unescape(strip_tags(drawn))


def test_strings_in_code_stay_in_their_order_and_a_sentence_stays_whole():
    assert as_code('["אחד", "שניים"]').count("bidi-end") == 2
    assert "bidi-end" not in as_code('# הוא אמר "שלום" והלך, מהר')


def test_backticks_in_a_message_are_set_apart_only_among_right_to_left_words():
    assert code_blocks("הרץ `--force`") == 'הרץ <bdi dir="ltr">`--force`</bdi>'
    assert code_blocks("run `--force`") == "run `--force`"


def test_the_asterisks_of_patterns_stay_among_chinese_words():
    assert "删除*.pyc和*.log文件" in render("删除*.pyc和*.log文件")


def test_a_long_message_is_marked_only_at_its_beginning_and_kept_whole():
    text = "שלום `<a>` " * 10_000
    drawn = code_blocks(text)
    assert 100 < drawn.count("<bdi") < 1000
    assert html.unescape(strip_tags(drawn)) == text
