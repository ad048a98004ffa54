"""The limits of a `!command`."""

import re

LONGEST_COMMAND = 10_000  # characters
MOST_RUNNING = 10  # in one chat
HEAD_START = 5  # seconds after its start, until which a message waits for its output

LONGEST_OUTPUT = 20_000  # characters, in the transcript and for the agent
MOST_LINES = 2000  # fewer than a terminal keeps, so that no loss of lines goes unnoticed
MOST_WITH_A_MESSAGE = 20
MOST_OUTPUT_WITH_A_MESSAGE = 60_000  # characters

_SLASH_COMMAND = re.compile(r"\s*/[^\s/]+(\s|$)")


def is_slash_command(text: str) -> bool:
    """An agent knows one only at the start of a message, and takes all the rest as arguments."""
    return bool(_SLASH_COMMAND.match(text))


def end_of(output: str, longest: int) -> str:
    """From the start of a line, if one begins in it."""
    output = "\n".join(output.split("\n")[-MOST_LINES:])
    if len(output) <= longest:
        return output
    return output[-longest:].split("\n", 1)[-1]


def typed_message(message: str) -> str:
    """In the composer, a space keeps a message that begins with "!" from being a command."""
    return f" {message}" if message.startswith("!") else message


def typed_command(command: str) -> str:
    """There, "![", "!!" and "!=" begin a message."""
    return f"! {command}" if command.startswith(("[", "!", "=")) else f"!{command}"
