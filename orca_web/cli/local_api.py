"""The requests that `serve` makes of the web process it has started."""

import json
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from orca_web.cli.problems import Problem, one_line

# http.client rather than urllib, which would send these through the user's proxy.


def is_healthy(authority: str) -> bool:
    try:
        with closing(HTTPConnection(authority, timeout=3)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False


def add_repository(authority: str, token: str, path: Path) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        with closing(HTTPConnection(authority, timeout=30)) as connection:
            connection.request("POST", "/api/v1/repos", json.dumps({"path": str(path)}), headers)
            response = connection.getresponse()
            if response.status < HTTPStatus.BAD_REQUEST:
                return
            is_refusal = "json" in response.getheader("Content-Type", "")
            reason = json.load(response).get("message") if is_refusal else None
    except (OSError, HTTPException) as error:
        raise Problem(f"Could not add {path}: {one_line(error)}. Try again.") from None
    raise Problem(f"Could not add {path}: {reason or response.reason}")
