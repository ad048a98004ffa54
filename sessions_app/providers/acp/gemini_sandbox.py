"""What Gemini CLI needs in Orca's sandbox, and Qwen Code, which began as a fork of it.

Both rewrite their settings as they run. So each start gets a new home with a copy of those, and the
rest of the user's shows in it to read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sessions_app.providers.acp.belongings import (
    all_shown,
    home_of,
    kept,
    only_urls,
    parsed,
    passing,
    path_of,
    programs_in,
    settings_text,
    urls_among,
)
from sessions_app.providers.contract import Launch, SandboxNeeds
from sessions_app.providers.sandboxed import variables_like
from sessions_app.providers.settings import table, texts
from sessions_app.rules.sandbox import Mount

COPIED = ("settings.json", "trustedFolders.json")
TO_READ = (
    *("*.md", ".env", "agents", "commands", "extensions", "hooks", "policies", "rules", "skills"),
    *("acknowledgments", "mcp-server-enablement.json"),
)
REFERENCE = re.compile(r"\$\{?(\w+)(?::-[^}]*)?\}?")
ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"']*)""", re.M)


@dataclass(frozen=True)
class Member:
    name: str
    package: str
    variables: str
    conversations: tuple[str, ...]  # folders in its home
    hosts: dict[str, tuple[str, ...]]  # by the kind of sign-in; under "", for any
    unwanted: tuple[str, ...]


GOOGLE = ("generativelanguage.googleapis.com",)
GEMINI = Member(
    "gemini",
    "gemini-cli",
    r"GEMINI_\w+|GOOGLE_(API_KEY|GENAI_\w+|CLOUD_(PROJECT\w*|LOCATION)|\w+_BASE_URL)",
    ("tmp", "history"),
    {
        "": GOOGLE,
        "oauth-personal": ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
        "vertex-ai": ("aiplatform.googleapis.com",),
    },
    ("play.googleapis.com", "www.googleapis.com"),
)
QWEN = Member(
    "qwen",
    "qwen-code",
    r"QWEN_\w+|DASHSCOPE_API_KEY|(OPENAI|ANTHROPIC|GEMINI)_(API_KEY|BASE_URL|MODEL)",
    ("tmp", "projects", "todos", "plans"),
    {
        "openai": ("api.openai.com", "dashscope.aliyuncs.com"),
        "anthropic": ("api.anthropic.com",),
        "gemini": GOOGLE,
    },
    ("*.rum.aliyuncs.com",),
)


def member_started_by(launch: Launch) -> Member | None:
    paths = [launch.program, launch.program.resolve(), *map(Path, launch.arguments[:2])]
    for member in (QWEN, GEMINI):
        in_package = any(part.startswith(member.package) for each in paths for part in each.parts)
        if in_package or launch.program.name == member.name:
            return member
    return None


def needs(launch: Launch, member: Member) -> SandboxNeeds:
    home, own = _home(launch, member), passing(launch)
    for name in COPIED:
        if text := settings_text(launch, home / name):
            (own / name).write_text(text, "utf-8")
    # It reads both files too, but the one in the user's home may hold the keys to anything.
    dotenv = "\n".join(settings_text(launch, each / ".env") for each in (home_of(launch), home))
    environment = dict(ASSIGNMENT.findall(dotenv)) | dict(launch.environment)
    variables = variables_like(member.variables, environment)
    files = [path_of(launch, v) for name, v in variables.items() if name.endswith(("PATH", "_MD"))]
    files += [home / "settings.json", *home.glob("extensions/*/*-extension.json")]
    settings = [parsed(settings_text(launch, file)) for file in files]
    named = [name for text in texts(settings) for name in REFERENCE.findall(text)]
    named += texts(settings, "envKey")
    variables |= {name: environment[name] for name in named if name in environment}

    def under(*keys: str) -> Iterator[str]:
        for text in (text for key in keys for text in texts(settings, key)):
            yield REFERENCE.sub(lambda found: environment.get(found[1], found[0]), text)

    to_read = [path for pattern in TO_READ for path in home.glob(pattern)]
    to_read += [home_of(launch) / ".agents" / "skills"]
    to_read += [each for each in files if not each.is_relative_to(home)]
    to_read += [path_of(launch, each) for each in under("policyPaths", "adminPolicyPaths")]
    words = [word for command in under("command") for word in command.split()]
    programs = programs_in(launch, [*words, *under("args")])
    mounts = [
        Mount(own, home, writable=True),
        *all_shown(launch, to_read),
        *(each for each in programs if not each.place.is_relative_to(home)),
        *(Mount(kept(launch, name), home / name, writable=True) for name in member.conversations),
    ]
    base_urls = urls_among({name: v for name, v in variables.items() if name.endswith("URL")})
    variables[f"{member.name.upper()}_SANDBOX"] = "false"  # its own, which needs Docker
    if member is QWEN:
        variables["QWEN_RUNTIME_DIR"] = str(home)
    elif (login := home / "oauth_creds.json").is_file():
        # Google's refresh tokens are never used up. So it reads the user's file under this name,
        # and the access tokens that it saves under the usual one go with its home.
        mounts.append(Mount(login.resolve(), home / "users_oauth_creds.json"))
        variables["GOOGLE_APPLICATION_CREDENTIALS"] = str(mounts[-1].place)
    kinds = ["", *under("selectedType"), *(k for s in settings for k in table(s, "modelProviders"))]
    return SandboxNeeds(
        mounts=mounts,
        variables=variables,
        urls=[*base_urls, *only_urls(under("baseUrl", "httpUrl", "url"))],
        domains=[host for kind in kinds for host in member.hosts.get(kind, ())],
        unwanted=member.unwanted,
    )


def _home(launch: Launch, member: Member) -> Path:
    if member is GEMINI:
        return Path(launch.environment.get("GEMINI_CLI_HOME") or home_of(launch)) / ".gemini"
    return path_of(launch, launch.environment.get("QWEN_HOME") or "~/.qwen")
