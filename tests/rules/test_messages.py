import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessions_app.rules.lifecycle import IllegalMove
from sessions_app.rules.messages import MessageMove, MessageState, title_from

LEGAL = {
    ("queued", "carry_out"): "delivered",
    ("queued", "write"): "sending",
    ("queued", "reject"): "rejected",
    ("queued", "withdraw"): "withdrawn",
    ("sending", "acknowledge"): "delivered",
    ("sending", "take_back"): "queued",
    ("sending", "lose_track"): "unconfirmed",
}


@pytest.mark.parametrize(("state", "move"), list(itertools.product(MessageState, MessageMove)))
def test_an_outcome_is_final_and_only_a_queued_message_is_written(state, move):
    if (state, move.name.lower()) in LEGAL:
        assert move.after(state) == LEGAL[state, move.name.lower()]
    else:
        with pytest.raises(IllegalMove, match=f"{move.name} is not a move from “{state}”"):
            move.after(state)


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
