import sys


def orca_web_after(statement: str) -> list[str]:
    """The command, with one line of Python run first in its own process but not its children."""
    main = "from orca_web.cli import main; sys.exit(main())"
    return [sys.executable, "-P", "-c", f"import sys; {statement}; {main}"]


def orca_web_without(*modules: str) -> list[str]:
    return orca_web_after(f"sys.modules.update(dict.fromkeys({modules}))")
