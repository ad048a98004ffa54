import difflib
import random

from sessions_app.rules.hunks import carry


def test_every_line_that_stays_is_carried_to_itself_and_no_other():
    chance = random.Random(7)
    for _ in range(300):
        old, new = [f"line {n}\n" for n in range(chance.randrange(1, 40))], []
        for line in ["", *old]:
            new += [line] if line and chance.random() < 0.9 else []
            new += [f"new {len(new)}\n"] if chance.random() < 0.1 else []
        hunks = "".join(list(difflib.unified_diff(old, new))[2:])
        expected = [new.index(line) + 1 if line in new else None for line in old]
        assert [carry(hunks, n + 1) for n in range(len(old))] == expected
        for at in range(len(old) - 3):
            start = expected[at]
            is_whole = start and new[start - 1 : start + 3] == old[at : at + 4]
            assert carry(hunks, at + 1, at + 4) == (start if is_whole else None)


def test_a_line_past_the_cut_of_a_diff_is_not_guessed():
    hunks = "@@ -1,2 +1,3 @@\n+new\n one\n two\n\\ No newline at end of file\n"
    assert [carry(hunks, line, cut=True) for line in (2, 3)] == [3, None]
