"""A small server to copy into a worktree. It tells each visitor whether it can read a canary."""

import shlex
import socket
import sys
from contextlib import suppress
from pathlib import Path


def serving(folder: Path, canary: Path, port: str = "$PORT") -> str:
    """A shell command."""
    (folder / "serve.py").write_text(Path(__file__).read_text())
    python = Path(sys.executable).resolve()
    return f"{shlex.join([str(python), '-IS', 'serve.py', str(canary)])} {port}"


def greeting(port: int) -> str:
    """Empty if nothing answers on that port of this machine."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=30) as line:
        return line.recv(100).decode()
    return ""


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[2]))) as server:
        print("Listening", flush=True)
        while True:
            with server.accept()[0] as visitor:
                visitor.sendall(b"outside" if Path(sys.argv[1]).exists() else b"inside")
