from enum import Enum


class Reached(bytes, Enum):
    """The first piece of a stream to a port. The server's own bytes follow `CONNECTED`."""

    CONNECTED = b"connected"
    NOT_LISTENING = b"not_listening"
    NOT_ITS_PORT = b"not_its_port"
