import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessions_app.rules.messages import IllegalMove, MessageState, Move, after, title_from

LEGAL = {
    ("queued", "carry_out"): "delivered",
    ("queued", "write"): "sending",
    ("queued", "reject"): "rejected",
    ("queued", "withdraw"): "withdrawn",
    ("sending", "acknowledge"): "delivered",
    ("sending", "take_back"): "queued",
    ("sending", "lose_track"): "unconfirmed",
}


@pytest.mark.parametrize(("state", "move"), list(itertools.product(MessageState, Move)))
def test_an_outcome_is_final_and_only_a_queued_message_is_written(state, move):
    if (state, move) in LEGAL:
        assert after(state, move) == LEGAL[state, move]
    else:
        with pytest.raises(IllegalMove, match=f"{state} cannot {move}"):
            after(state, move)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\n\n  Fix   the\tbug \r\nDetails", "Fix the bug"),
        ("x" * 20, "x" * 20),
        ("x" * 21, "x" * 20 + "…"),
        ("Rename the configuration file", "Rename the…"),
        ("Rename the config in every file", "Rename the config in…"),
        ("Rename" + " " * 100 + "it", "Rename it"),
    ],
)
def test_a_title_is_the_first_line_cut_at_a_word(text, title):
    assert title_from(text, longest=20) == title


@settings(derandomize=True, deadline=None)
@given(st.text().filter(str.strip))
def test_any_message_gives_a_short_title_of_one_line(text):
    title = title_from(text, longest=10)
    assert 0 < len(title) <= 11
    assert title.splitlines() == [title]
