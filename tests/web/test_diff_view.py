import re

from sessions_app.web.changes.diff_view import draw

HUNKS = "@@ -7,3 +7,4 @@ def <f>():\n same\n-limit = 5\n+limit = 10\n+<script>\n\n"


def cells(html):
    return re.findall(r'<div class="(?:line )?([a-z ]+)"(?: data-line="(\d+)")?', html)


def test_lines_are_numbered_highlighted_marked_and_stay_text():
    html = draw(HUNKS, "src/a.py", split=False)
    assert cells(html) == [
        ("gap", ""),
        ("same new", "7"),
        ("del old", "8"),
        ("add new", "8"),
        ("add new", "9"),
        ("same new", "10"),
    ]
    assert re.findall("<mark>(.*?)</mark>", html) == [
        '<span class="mi">5</span>',
        '<span class="mi">10</span>',
    ]
    assert not re.search("<script|<f>", html)


def test_side_by_side_each_row_has_two_cells():
    kinds = [kind for kind, _number in cells(draw(HUNKS, "notes", split=True))]
    assert kinds[1:7] == ["same old", "same new", "del old", "add new", "blank", "add new"]


def test_a_line_end_is_shown_only_where_it_is_the_change():
    assert "␍" in draw("@@ -1 +1 @@\n-a\n+a\r\n", "a", split=False)
    assert "␍" not in draw("@@ -1 +1 @@\n-a\r\n+b\r\n", "a", split=False)
    assert "∅" in draw("@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n", "a", split=False)


def test_an_operator_that_is_a_word_is_highlighted():
    html = draw("@@ -0,0 +1 @@\n+a = not b\n", "a.py", split=False)
    assert '<code>a = <span class="ow">not</span> b</code>' in html
