import pytest

from sessions_app.providers import hunks


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("same\n", "same\n", ""),
        ("", "a\nb\n", "@@ -0,0 +1,2 @@\n+a\n+b\n"),
        ("a\nb", "a\nc", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"),
        ("-- a\n", "++ b\n", "@@ -1 +1 @@\n--- a\n+++ b\n"),
        ("", "page\fbreak", "@@ -0,0 +1 @@\n+page\fbreak\n"),
    ],
)
def test_hunks_have_no_file_headers(before, after, expected):
    assert hunks.between(before, after) == expected


def test_small_change_in_a_huge_text_stays_small():
    before = "".join(f"{number}\n" for number in range(1, 50_000))
    assert hunks.between(before, before.replace("\n100\n", "\nnew\n")) == (
        "@@ -97,7 +97,7 @@\n 97\n 98\n 99\n-100\n+new\n 101\n 102\n 103\n"
    )


def test_line_added_to_a_huge_run_of_equal_lines():
    assert hunks.between("x\n" * 1000, "x\n" * 1001) == "@@ -998,3 +998,4 @@\n x\n x\n x\n+x\n"


def test_huge_scattered_change_is_one_replacement():
    before = "".join(f"{number}\nold\n" for number in range(50_000))
    diff = hunks.between(before, before.replace("old", "new"))
    assert diff.startswith("@@ -1,100000 +1,100000 @@\n 0\n-old\n-1\n")
    assert diff.count("@@ -") == 1
