"""Answers that are costly to draw, each made at any size."""


def repeated(unit, before="", after=""):
    return lambda size: before + unit * (size // len(unit)) + after


def in_fences(language, unit):
    return repeated(f"```{language}\n{unit * (40_000 // len(unit))}\n```\n")


def in_paragraphs(unit):
    """Each is short enough to be formatted."""
    return repeated(unit * (150_000 // len(unit)) + "\n\n")


MARKS = ["[", "![", "[a](", "[a](<", '[a](b "', "*", "*a ", "*a* ", "~", "`a` ", "<", "&", "\\"]
ADDRESSES = ["http://a.b ", "http://", "http://a.b/(", "http://a.", "a.py:1 ", "`a/b.py:1` ", "a/"]
MATHS = ["$", "$a ", "$a$ ", "\\(", "\\(a\\) ", "\\[a", "$$a"]
SCRIPTS = ["a", "字", "**字。**字", "א a ", "\u202e", "`\u202e`", "😀", "e\u0301\u0301\u0301"]
SLOW_TO_SHAPE = ["\\\\", "\u0628", "\u05d01 ", "\u0301"]
LINES = ["a\n", "a\n\n", "\n", "- a\n", "- [ ] a\n", "# a\n", "---\n", "> a\nb\n", "$$a\n"]

HARD = {
    "one line of [": repeated("["),
    **{f"paragraphs of {unit!a}": in_paragraphs(unit) for unit in MARKS + ADDRESSES + MATHS},
    **{f"paragraphs of {unit!a}": in_paragraphs(unit) for unit in SCRIPTS},
    **{f"lines of {unit!a}": repeated(unit) for unit in LINES},
    **{f"short paragraphs of {unit!a}": repeated(unit * 300 + "\n\n") for unit in SLOW_TO_SHAPE},
    **{f"lines of {unit!a} in code": in_fences("", unit * 20 + "\n") for unit in SLOW_TO_SHAPE},
    "rules in a quote": repeated("> ---\n" * 2000 + "\n"),
    "paragraphs in a quote": repeated("> a\n>\n" * 2000 + "\n"),
    "code spans": repeated("`a` " * 2000 + "\n\n"),
    "mail addresses": repeated("mailto:a@b.cd mailto:" * 180 + "\n\n"),
    "nested quotes": repeated("> " * 15 + "a\nb\n"),
    "nested lists": repeated("- " * 15 + "a\n"),
    "quotes without end": in_paragraphs("> "),
    "a long table": repeated("|a|b|c|\n", before="|a|b|c|\n|-|-|-|\n"),
    "a wide table": repeated("|a" * 45_000 + "\n" + "|-" * 45_000 + "\n"),
    "tables of empty cells": repeated("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"),
    "definitions": repeated("[a]: b\n"),
    "an open title": repeated("a\n", before='[a]: b "\n'),
    "links to one long address": repeated("[a] [a]\n", before=f"[a]: http://b/{'c' * 90_000}\n\n"),
    "one code block": repeated("x = f(1, 'a')\n", before="```python\n", after="```"),
    "code blocks": repeated("```py\n1\n```\n"),
    "unknown languages": lambda size: "".join(f"```x{n}\n1\n```\n" for n in range(size // 16)),
    "dense Python": in_fences("python", "1," * 400 + "\n"),
    "words as Java": in_fences("java", "a\n"),
    "open comments in C": in_fences("c", "/* a(\n"),
    "blank lines in C": repeated("```c\nx" + "\n" * 40_000 + "!\n```\n"),
    "open comments in ANTLR": in_fences("antlr-java", "/*\n"),
    "open tags in HTML": in_fences("html", "<script>\n"),
    "controls in code": in_fences("", "\u202e\n"),
    "formulas": repeated("$$\n\\frac{a}{b}\n$$\n"),
    "long formulas": in_fences("math", "a+"),
    "formulas that expand": repeated("$\\def\\a{\\a\\a}\\a$ "),
    "diagrams": repeated("```mermaid\ngraph TD\nA-->B\n```\n"),
}

LONG_BLOCKS = {
    "code block": repeated(
        'def total(cart, tax=0.2):\n    return sum(line["price"] for line in cart) * (1 + tax)\n',
        before="```python\n",
        after="```\n",
    ),
    "list": repeated("- **Step**: open `cart.py`, and mend the total of the lines\n"),
    "table": repeated(
        "| `cart.py` | 12 | The total leaves out the tax | open |\n",
        before="| File | Line | Fault | State |\n|---|--:|---|---|\n",
    ),
    "paragraph": repeated("A sentence of an answer, with **some** `marks` in it. "),
}
