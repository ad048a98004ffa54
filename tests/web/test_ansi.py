import pytest

from sessions_app.web.chat import ansi


@pytest.mark.parametrize(
    ("output", "html"),
    [
        (
            "\x1b[1;31mno\x1b[22m!\x1b[m.",
            '<span class="ansi-bold ansi-red">no</span><span class="ansi-red">!</span>.',
        ),
        ("\x1b[92mok\x1b[39m.", '<span class="ansi-green">ok</span>.'),
        ("\x1b[38;5;196mhot", '<span class="ansi-red">hot</span>'),
        ("\x1b[38;2;0;200;220msea", '<span class="ansi-cyan">sea</span>'),
        ("\x1b[48;5;31mplain", "plain"),
        ("\x1b[2K\x1b[1A\x1b(Bmoved", "moved"),
        ("\x1b]8;;javascript:x\x07link\x1b]8;;\x1b\\", "link"),
        ("10%\r50%\rdone\r\nnext", "done\nnext"),
        ("<b>\x1b[31m<i>", '&lt;b&gt;<span class="ansi-red">&lt;i&gt;</span>'),
    ],
)
def test_colours_are_kept_and_all_else_is_text(output, html):
    assert ansi.render(output) == html
