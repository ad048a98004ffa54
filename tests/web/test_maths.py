import html
import re

import pytest

from sessions_app.web.chat.markdown import render


def figures(text):
    found = re.findall(r"<orca-(\w+)([^>]*)>(?:<code>)?(.*?)</", render(text), re.S)
    return [(kind, "display" in rest, html.unescape(source)) for kind, rest, source in found]


@pytest.mark.parametrize(
    "formula",
    [
        *(r"\(a*b + c*d\)", r"\( f(x) \)", r"\(a \\ b\)", "\\(a\n= b\\)", "$`a_1 b_2`$"),
        *("$x$", "$2$", "$2^n$", "$a_1 * b_2 * c$", "$ax + by$", "$O(n log n)$", "$[0, 1)$"),
        *(
            r"$\text{two words}$",
            r"$ \alpha $",
            r"$\$5$",
            "$f'$",
            "$0^+$",
            "$A^*$",
            "$a<b$",
            "$1,000$",
        ),
    ],
)
def test_a_formula_in_a_line_keeps_its_source(formula):
    for text in ("So {}, then.", "({})", "**{}**", "其中{}是", "{}th", "From $5 to {}"):
        assert figures(text.format(formula)) == [("formula", False, formula)]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("So:\n$$\na\n- b\n=\n$$\nthen", "a\n- b\n="),
        ("\\[\na*b*c\n\\]", "a*b*c"),
        ("\\[ x \\].", "x."),
        ("$$a +\n b$$", "a +\n b"),
        ("1. So:\n   \\[\n   a\n   \\]\n2. Then", "a"),
        ("> $$\n> a\n> $$", "a"),
        ("\\begin{align*}\na &= b\n\\end{align*}", "\\begin{align*}\na &= b\n\\end{align*}"),
        ("```math\na\n```", "a\n"),
        ("So $$a*b*c$$ holds", "$$a*b*c$$"),
        ("$$a$$ holds", "$$a$$"),
        (r"So \[a_1 = b\] holds", r"\[a_1 = b\]"),
    ],
)
def test_a_formula_is_displayed(text, source):
    assert figures(text) == [("formula", True, source)]


@pytest.mark.parametrize(
    "text",
    [
        *("$5 or $10", "$5-$10", "$5/$10", "US$5 and CA$7", "5$ and 6$", "$5 or 6$", "$ 5 or $ 6"),
        *("价格$5\uff0c优惠后3$", "rated $$ or $$$", "$5k, ($10k)", "**$5** or **$6**", "$5 (*$*)"),
        *("$HOME/$USER", "$A:$B", "${a}${b}", "$(pwd)/$(date)", "$dir/$@", '"$a" and "$@"'),
        *("$? and $!", "$$ is the id, and $$ again", "echo $$ and $$", "$PROJECT_DIR$/src"),
        *("DO $$ BEGIN NULL; END $$", "$this->a = $b", "$a and `b$`", "$ ls\n$ pwd", r"\$x\$"),
        *(r"\[1\] and a\[i\]", r"\[WIP\]", r"\[my_file\]", r"`\(a\)` `$a$`", "```\n$$\na\n$$\n```"),
        *("    $$a$$", r"\\(a\\)", "$$\na", "```math\na\n", "```mermaid\ngraph TD\n"),
    ],
)
def test_prices_variables_code_and_what_is_not_closed_are_left_alone(text):
    assert figures(text) == []


def test_a_formula_that_is_never_closed_ends_with_its_paragraph():
    assert render("$$\na\n\n# Next").endswith("<code>$$\na</code></pre></div><h1>Next</h1>")


def test_a_diagram_keeps_its_source():
    assert figures("- A\n  ```Mermaid\n  A-->B\n  ```") == [("diagram", True, "A-->B\n")]
