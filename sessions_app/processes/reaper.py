"""A small process that ends a marked process tree once its parent is gone, however it went.

It waits for the end of a pipe that only the parent holds open, which `kill -9` closes too. Until
then it is a shell, which takes far less memory than Python. Each line on the pipe names the
sessions that belong to the tree by then, and the last one counts.
"""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import astuple

from sessions_app.processes.offspring import OFFSPRING
from sessions_app.processes.process_tree import Root, end_tree

WAITING = 'last="[]"; while read -r line; do last=$line; done; exec "$@" "$last"'


class Reaper:
    def __init__(self, mark: str, grace: float) -> None:
        self._mark, self._grace = mark, grace
        waiting = ["/bin/sh", "-c", WAITING, "reaper"]
        self._command = [*waiting, sys.executable, "-P", "-m", __name__, mark, str(grace)]
        self._lock = threading.Lock()
        self._process = self._spawn()
        OFFSPRING.listeners.append(self._tell)

    def _spawn(self) -> subprocess.Popen[bytes]:
        self._told: list[Root] = []
        # An empty environment keeps it out of every tree, so no other reaper ends it first.
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, env={}, cwd="/", start_new_session=True
        )

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            with self._lock:
                self._process.communicate()
                self._process = self._spawn()

    def close(self) -> None:
        """End whatever still bears the mark, and wait until that is done."""
        OFFSPRING.listeners.remove(self._tell)
        self._tell()
        # Here, which spares starting another Python. The shell stands by until this is done.
        end_tree(self._mark, OFFSPRING.roots(self._mark), self._grace)
        with self._lock:
            self._process.kill()
            self._process.communicate()

    def _tell(self) -> None:
        roots = OFFSPRING.roots(self._mark)
        with self._lock, suppress(BrokenPipeError):  # `keep_alive` will replace it
            if roots != self._told and (pipe := self._process.stdin) and not pipe.closed:
                pipe.write(json.dumps(list(map(astuple, roots))).encode() + b"\n")
                pipe.flush()
                self._told = roots


if __name__ == "__main__":
    roots = [Root(*root) for root in json.loads(sys.argv[3])]
    end_tree(sys.argv[1], roots, grace=float(sys.argv[2]))
