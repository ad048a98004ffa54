import subprocess

import pytest

from tests.support.product import ORCA_WEB, clean_environment


@pytest.fixture
def orca_web(tmp_path):
    """Runs a command to its end. Whatever the input, it must not end in a traceback."""

    def run(*words, command=ORCA_WEB, **environment):
        done = subprocess.run(
            [*command, *map(str, words)],
            env=clean_environment(tmp_path) | {k: str(v) for k, v in environment.items()},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def write_program(tmp_path):
    """Writes a shell script into `bin`, to stand in for the program of that name."""

    def write(name, body):
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write
