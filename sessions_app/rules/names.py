"""Telling apart repositories whose folders have the same name."""

from collections.abc import Collection
from pathlib import PurePath


def distinct_name(name: str, place: tuple[str, str], namesakes: Collection[tuple[str, str]]) -> str:
    """A place is a host and a path. What differs goes first, since long names are clipped."""
    host, path = place
    own = PurePath(path).parts
    rivals = [
        PurePath(other).parts for where, other in namesakes if where == host and other != path
    ]
    if rivals:
        depth = 1
        while any(rival[-depth:] == own[-depth:] for rival in rivals):
            depth += 1
        name = str(PurePath(*own[-depth:]))
    return f"{host}:{name}" if any(where != host for where, _path in namesakes) else name
