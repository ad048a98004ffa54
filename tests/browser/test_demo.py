import subprocess
import sys


def test_the_demo_plays_through_to_a_complete_task(tmp_path):
    subprocess.run([sys.executable, "-m", "tests.demo", "--screenshots", tmp_path], check=True)
    assert {picture.name for picture in tmp_path.iterdir()} == {"shell.png", "task.png"}
