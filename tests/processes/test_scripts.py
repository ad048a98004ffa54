import subprocess

import pytest

from sessions_app.processes.scripts import strict


def run(command, folder):
    done = subprocess.run(strict(command), cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    "step",
    [
        "fail",
        "fail && echo ok",
        "fail | tail -5",
        "fail 2>&1 | tee log | cat",
        "fail && echo ok > log",
        "true && fail 2>&1 | tail && echo ok",
        "fail && echo ok | cat",
        "fail && echo ok  # é && more",
        "fail &&\n  echo ok",
        "fail \\\n  && echo ok",
        "(fail && echo ok; true)",
        "{ fail && echo ok; true; }",
        "true && { fail; true; }",
        "(fail; true) && echo ok",
        "true && for c in fail true; do $c; done && echo ok > log",
        "f() { fail; true; }; f && echo ok",
        "for n in 1 2; do fail && echo ok; done",
        "if true; then fail && echo ok; true; fi",
        "if false; then :; elif true; then fail && echo ok; fi",
        "if false; then :; else fail && echo ok; fi",
        "case a in a) fail && echo ok;; esac",
        "f() { fail && echo ok; true; }; f",
        "x=$(fail && echo ok; true)",
        "x=$(fail; true)",
        "x=`fail && echo ok; true`",
        "fail && cat <<END\na && b\nEND",
        "fail <<END && echo ok\na\nEND",
        "fail <<END | cat\na\nEND",
    ],
)
@pytest.mark.parametrize("rest", ["", "\necho later"])
def test_a_step_that_fails_ends_the_command_with_its_status(step, rest, tmp_path):
    assert run(f"fail() {{ return 7; }}\n{step}{rest}", tmp_path) == (7, "")


@pytest.mark.parametrize("command", ["false && echo ok; echo later", "! true\necho later"])
def test_so_does_one_in_the_middle_of_a_line_or_turned_around(command, tmp_path):
    assert run(command, tmp_path) == (1, "")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("mkdir a && cd a\nexport B=b\necho ${PWD##*/} $B", "a b\n"),
        ("false || echo a\nfalse && echo b || echo c", "a\nc\n"),
        ("if false && true; then echo a; else echo b; fi\necho c", "b\nc\n"),
        ("if ! true; then echo a; fi; while false && true; do :; done; echo b", "b\n"),
        ("f() { false && true; }\nif f; then echo a; fi\nf || echo b", "b\n"),
        ("echo 'a && b\nc' && echo \"é && d\"", "a && b\nc\né && d\n"),
        ("true && cat <<'END'\nfalse && $a\nEND\necho b", "false && $a\nb\n"),
        ("cat <<END | tr a b && echo c\na\nEND\necho d", "b\nc\nd\n"),
        ("[[ a && b ]] && (( 1 && 2 )) && echo a;", "a\n"),
        ("true && sleep 0 &\nwait; echo a", "a\n"),
        ('echo "$(true && echo a)" `true && echo b`', "a b\n"),
        ("(false && echo a && echo b) || echo c", "c\n"),
        ("false && cat <<END || echo b\na\nEND", "b\n"),
        ("false && echo a | cat > log || echo b", "b\n"),
        ("yes | head -1", "y\n"),
        ("! false\n# a && b\necho a", "a\n"),
    ],
)
def test_a_command_whose_steps_succeed_means_what_it_says(command, output, tmp_path):
    assert run(command, tmp_path) == (0, output)
