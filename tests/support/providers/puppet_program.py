"""The child's side of a puppet: it records what it reads, and otherwise does only as it is told.

Run as `puppet_program.py FOLDER [the agent's arguments]`. The record is a file, so that it
outlasts `kill -9`. Only the standard library is imported, so that it starts quickly.
"""

import json
import os
import select
import signal
import socket
import sys


class Program:
    def __init__(self, folder):
        self.record = os.open(f"{folder}/{os.getpid()}.read", os.O_WRONLY | os.O_CREAT)
        self.strings = socket.socket(socket.AF_UNIX)
        self.strings.connect(f"{folder}/strings")
        self.reading = True
        self.lingering = False

    def run(self):
        self.tell([os.getpid(), sys.argv[2:], dict(os.environ), os.path.realpath(".")])
        commands = self.strings.makefile("rb")
        while True:
            ready, _, _ = select.select([self.strings, *([0] if self.reading else [])], [], [])
            if 0 in ready:
                self.read()
            elif line := commands.readline():
                name, *arguments = json.loads(line)
                self.tell(getattr(self, name)(*arguments))
            else:
                return

    def tell(self, answer):
        self.strings.sendall(json.dumps(answer).encode() + b"\n")

    def read(self):
        if data := os.read(0, 1 << 16):
            os.write(self.record, data)
        elif self.lingering:
            self.reading = False
        else:
            sys.exit()

    def write(self, descriptor, data, times):
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data.encode("latin-1") * times)

    def stop_reading(self):
        self.reading = False

    def linger(self):
        self.lingering = True

    def ignore_sigterm(self):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def spawn(self, new_session, keep_environment, script):
        import subprocess

        environment = None if keep_environment else {}
        command = ["/bin/sh", "-c", script] if script else ["/bin/sleep", "600"]
        return subprocess.Popen(command, env=environment, start_new_session=new_session).pid

    def exit(self, code):
        os._exit(code)


if __name__ == "__main__":
    Program(sys.argv[1]).run()
