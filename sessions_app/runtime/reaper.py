"""A small process that ends a marked process tree once its parent is gone, however it went.

It waits for the end of a pipe that only the parent holds open, which `kill -9` closes too. Until
then it is a shell, which takes far less memory than Python.
"""

import subprocess
import sys

from sessions_app.runtime.process_tree import end_tree


class Reaper:
    def __init__(self, mark: str, grace: float) -> None:
        waiting = ["/bin/sh", "-c", 'read -r _; exec "$@"', "reaper"]
        self._command = [*waiting, sys.executable, "-P", "-m", __name__, mark, str(grace)]
        self._process = self._spawn()

    def _spawn(self) -> subprocess.Popen[bytes]:
        # An empty environment keeps it out of every tree, so no other reaper ends it first.
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, env={}, cwd="/", start_new_session=True
        )

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            self.close()
            self._process = self._spawn()

    def close(self) -> None:
        """End whatever still bears the mark, and wait until that is done."""
        self._process.communicate()


if __name__ == "__main__":
    end_tree(sys.argv[1], grace=float(sys.argv[2]))
