import subprocess
import sys

import pytest


@pytest.mark.timeout(600)
def test_the_demo_lands_its_work_and_completes_its_task(tmp_path):
    subprocess.run([sys.executable, "-m", "tests.demo", "--screenshots", tmp_path], check=True)
    assert {picture.name for picture in tmp_path.iterdir()} == {
        "board.png",
        "shell.png",
        "task.png",
        "workbench.png",
    }
