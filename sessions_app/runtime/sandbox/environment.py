"""The variables of a confined command. Any other of the user's may hold a secret."""

import re
from collections.abc import Mapping
from pathlib import Path

from sessions_app.processes.toolchains import PASSED_ON

HARMLESS = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|TERM|COLORTERM|NO_COLOR|EDITOR"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)"
)
# Where each tool would write to the home folder, by the name of its folder in the cache.
CACHES = {
    "XDG_CACHE_HOME": ".",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": "gradle",
}


def harmless(users: Mapping[str, str]) -> dict[str, str]:
    return {n: value for n, value in users.items() if n in PASSED_ON or HARMLESS.fullmatch(n)}


def cache_variables(cache: Path) -> dict[str, str]:
    return {variable: str(cache / name) for variable, name in CACHES.items()}


def proxy_variables(port: int) -> dict[str, str]:
    proxy = f"http://127.0.0.1:{port}"
    lower = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), proxy)
    lower["no_proxy"] = "localhost,127.0.0.1,::1"
    java = (f"-D{web}.proxyHost=127.0.0.1 -D{web}.proxyPort={port}" for web in ("http", "https"))
    return {
        **lower,
        **{name.upper(): value for name, value in lower.items()},
        # These take no notice of the usual variables.
        "NODE_USE_ENV_PROXY": "1",
        "YARN_HTTP_PROXY": proxy,
        "YARN_HTTPS_PROXY": proxy,
        "JAVA_TOOL_OPTIONS": " ".join(java),
        "MAVEN_OPTS": "-Daether.connector.http.useSystemProperties=true",
    }
