import re

from sessions_app.web.changes.diff_view import Gap, draw, draw_revealed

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


def wholes(html):
    return re.findall(r'whole" data-more="first=(\d+)&amp;last=(\d+)&amp;shift=(-?\d+)', html)


def test_each_gap_knows_its_lines_in_both_versions():
    hunks = "@@ -5,2 +5,3 @@\n a\n+b\n c\n@@ -20,3 +21,1 @@\n-d\n-e\n f\n"
    between = [("1", "4", "0"), ("8", "20", "-1")]
    assert wholes(draw(hunks, "a", split=False, length=21)) == between
    assert wholes(draw(hunks, "a", split=False, length=22)) == [*between, ("22", "22", "1")]


def test_revealed_lines_stay_text_and_leave_a_gap_for_the_rest():
    html = draw_revealed(Gap(8, 20, -1), 19, ["<b>\r", ""], "a", split=True)
    assert wholes(html) == [("8", "18", "-1")]
    assert re.findall(r">(\d+)</button><code>(.*?)<", html) == [
        *[("18", "&lt;b&gt;"), ("19", "&lt;b&gt;")],
        *[("19", ""), ("20", "")],
    ]


def test_what_would_stall_a_lexer_is_shown_without_colour():
    code = "@@ -0,0 +1 @@\n+int a;\n"
    assert 'class="kt"' in draw(code, "a.c", split=False)
    html = draw(code + "+\n" * 200 + "+x\n", "a.c", split=False)
    assert ("int a;" in html, 'class="kt"' in html) == (True, False)
