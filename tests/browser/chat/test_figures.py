"""Formulas, diagrams and other scripts, as a browser lays them out."""

from playwright.sync_api import expect

from tests.benchmarks.seeding import add_answers
from tests.support.browser import PHONE
from tests.support.fresh_load import expect_same_as_fresh_load
from tests.support.model_api.model_script import Pause, Text, steps

SENTENCE = r"So \(a*b + \vec{c}*d\) costs $5 or $10 😀."
DIAGRAM = """flowchart LR
  A["<img src=/fetched> First of all"] --> B[The second step] --> C[The third step] --> D[The last]
  click A "/followed"
"""
SPOILT = (
    r"""
\(\oops\) \(\href{/followed}{a} \includegraphics{/fetched}\)

```mermaid
flowchart LR
  A --> ]]
```

$$
"""
    + " + ".join("abcdefghijklmnopqrstuvwxyz")
    + "\n$$\n\nThe end."
)
# Where each piece of an element's text begins, from the left.
LEFTS = """(element, pieces) => pieces.map((piece) => {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode() && !texts.currentNode.data.includes(piece));
  const [range, at] = [new Range(), texts.currentNode.data.indexOf(piece)];
  range.setStart(texts.currentNode, at);
  range.setEnd(texts.currentNode, at + piece.length);
  return range.getBoundingClientRect().left;
})"""


def expect_from_left_to_right(element, *pieces):
    lefts = element.evaluate(LEFTS, pieces)
    assert lefts == sorted(lefts), pieces


def test_figures_are_drawn_as_they_stream_and_their_source_is_kept(site, open_shell):
    plain, open_fence, asked = Pause(), Pause(), []
    chunks = "Look.\n\n", plain, *SENTENCE, f"\n\n```mermaid\n{DIAGRAM}", open_fence, "```\n"
    site.parts["draw"] = steps(Text(*chunks, SPOILT, delay=0.005))
    shell = open_shell(
        site.new_chat("Figures"),
        lambda page: page.context.on("request", lambda request: asked.append(request.url)),
        permissions=["clipboard-read", "clipboard-write"],
        **PHONE,
    )
    page, answer = shell.page, shell.log.locator(".answer")

    def loaded():
        names = ("figures", "katex", "mermaid", "fetched", "followed")
        return [name for name in names if any(name in address for address in asked)]

    shell.composer.fill("draw")
    shell.button("Send").click()
    expect(answer).to_contain_text("Look.")
    assert loaded() == []
    plain.release()
    formula = answer.locator("orca-formula").first.locator(".katex-html")
    expect(formula).to_be_visible()
    expect(answer.locator("pre")).to_contain_text("click A")
    assert loaded() == ["figures", "katex"]
    typeset = formula.element_handle()

    open_fence.release()
    shell.wait_for_answer("The end.")
    picture = answer.get_by_role("img", name="Diagram")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    expect(answer).to_contain_text("could not be typeset. Undefined control sequence: \\oops")
    expect(answer).to_contain_text("This diagram could not be drawn. Error at line 2")
    expect(answer.get_by_text("A --> ]]").first).to_be_visible()
    expect(answer.locator(".katex")).to_have_count(3)
    expect(answer.locator("a, img")).to_have_count(1)
    assert typeset.evaluate("formula => formula.isConnected")
    assert shell.log.evaluate("log => log.scrollWidth <= log.clientWidth")

    expect_same_as_fresh_load(shell)

    light = picture.get_attribute("src")
    page.emulate_media(color_scheme="dark")
    expect(picture).not_to_have_attribute("src", light)

    shell.button("Copy").first.click()
    expect(shell.button("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == DIAGRAM
    answer.locator("p").nth(1).select_text()
    page.keyboard.press("Control+c")
    assert page.evaluate("navigator.clipboard.readText()") == SENTENCE
    assert loaded() == ["figures", "katex", "mermaid"]


def test_right_to_left_text_and_the_code_beside_it_are_in_order(site, open_shell):
    asking = "הרץ `--force` עכשיו!\nIn English?"
    site.parts[asking] = steps(
        Text(
            "React היא ספרייה עם `--flag` בתוכה!\n\n- אחד\n\n",
            '```\nnames = ["ראשון", "שני"]\nrun("\u202eabc\u2067", later)\n```\n\nEnd.',
        )
    )
    shell = open_shell(site.new_chat("תקן את API מהר!"))
    shell.send(asking)
    shell.wait_for_answer("End.")
    answer = shell.log.locator(".answer")
    expect_from_left_to_right(answer.locator("p").first, "!", "--", "flag", "היא", "React")
    expect(answer.locator("ul")).to_have_css("padding-right", "22px")
    expect_from_left_to_right(answer.locator("pre"), "names", "ראשון", "שני")
    expect_from_left_to_right(answer.locator("pre"), "run", "ab", "c", "later", ")")
    expect_from_left_to_right(shell.log.locator(".bubble"), "!", "--", "force", "הרץ")
    expect_from_left_to_right(shell.log.locator(".bubble"), "English", "?")
    for title in (shell.page.locator("h1"), shell.sidebar.locator("a.chat", has_text="API")):
        expect_from_left_to_right(title, "!", "API", "תקן")


def test_a_figure_that_is_too_large_or_has_no_library_shows_its_source(site, open_shell):
    chat, growing = site.new_chat(), r"\(\def\a{" + "x" * 100 + "}" + r"\a" * 300 + r"\)"
    text = f"{growing} $y$\n\n```math\n{'a+' * 3000}\n```\n\n```mermaid\n{DIAGRAM}```"
    add_answers(site.product, chat, [text], indexed=True)
    shell = open_shell(chat, lambda page: page.context.route("**/mermaid*", lambda r: r.abort()))
    expect(shell.log.get_by_text("It is too large.")).to_have_count(2)
    expect(shell.log.locator(".katex")).to_have_count(1)
    expect(shell.log).to_contain_text("could not be drawn. Reload the page to try again.")
    expect(shell.log.get_by_text("click A")).to_be_visible()
