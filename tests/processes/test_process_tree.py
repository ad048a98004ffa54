import subprocess
from uuid import uuid4

import psutil

from sessions_app.processes.process_tree import find_tree


def test_a_process_in_the_middle_of_an_exec_is_found(monkeypatch):
    mark, blank_looks = f"MARK_{uuid4().hex}", iter(range(5))
    environ, cmdline, in_exec = psutil.Process.environ, psutil.Process.cmdline, set()

    def environ_in_exec(process):
        in_exec.clear()
        if process.pid == child.pid and next(blank_looks, None) is not None:
            in_exec.add(process.pid)
        return {} if in_exec else environ(process)

    monkeypatch.setattr(psutil.Process, "environ", environ_in_exec)
    monkeypatch.setattr(psutil.Process, "cmdline", lambda p: [] if in_exec else cmdline(p))
    with subprocess.Popen(
        ["/bin/cat"], stdin=subprocess.PIPE, env={mark: "1"}, start_new_session=True
    ) as child:
        assert [process.pid for process in find_tree(mark)] == [child.pid]
