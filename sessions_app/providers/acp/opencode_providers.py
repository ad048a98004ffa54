"""The keys and hosts of the model providers that the user has set up for OpenCode."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sessions_app.providers.acp import opencode_logins
from sessions_app.providers.acp.belongings import only_urls
from sessions_app.providers.contract import Json, Launch, SandboxNeeds
from sessions_app.providers.settings import table, texts


class Provider(NamedTuple):
    variables: tuple[str, ...] = ()
    api: str = ""  # with ${NAME} for a variable
    more_hosts: tuple[str, ...] = ()  # for a subscription, and to refresh its token


# OpenCode's catalog has no address for most of these, and it may not have been downloaded yet.
WELL_KNOWN = {
    "anthropic": Provider(("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"), "https://api.anthropic.com"),
    "openai": Provider(
        ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        "https://api.openai.com",
        ("auth.openai.com", "chatgpt.com"),
    ),
    "google": Provider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        "https://generativelanguage.googleapis.com",
    ),
    "azure": Provider(
        ("AZURE_API_KEY", "AZURE_RESOURCE_NAME"), "https://${AZURE_RESOURCE_NAME}.openai.azure.com"
    ),
    "amazon-bedrock": Provider(
        ("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"),
        "https://bedrock-runtime.${AWS_REGION}.amazonaws.com",
    ),
    "github-copilot": Provider((), "https://api.githubcopilot.com"),
    "opencode": Provider(("OPENCODE_API_KEY",), "https://opencode.ai"),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "https://openrouter.ai"),
    "xai": Provider(("XAI_API_KEY",), "https://api.x.ai", ("auth.x.ai",)),
    "groq": Provider(("GROQ_API_KEY",), "https://api.groq.com"),
    "mistral": Provider(("MISTRAL_API_KEY",), "https://api.mistral.ai"),
    "cerebras": Provider(("CEREBRAS_API_KEY",), "https://api.cerebras.ai"),
    "togetherai": Provider(("TOGETHER_API_KEY",), "https://api.together.xyz"),
}
# The catalog also lists GITHUB_TOKEN, AWS_SECRET_ACCESS_KEY and others that open more than a model.
MODEL_KEY = re.compile(r"(?!CLOUDFLARE_)\w+_API_KEY|AWS_BEARER_TOKEN_BEDROCK")
NO_SECRET = re.compile(r"\w+_(URL|HOST|REGION|NAME|ACCOUNT|(ACCOUNT|PRODUCT|PROJECT)_ID)")
NEEDS_NO_KEY = "opencode"


def reach(launch: Launch, all_settings: Sequence[Json], catalog: Path) -> SandboxNeeds:
    environment, logins = launch.environment, opencode_logins.stored(launch)
    merged = {name: value for each in all_settings for name, value in each.items()}
    enabled = {*texts(merged.get("enabled_providers"))}
    disabled = {*texts(merged.get("disabled_providers"))}
    configured = [table(each, "provider") for each in all_settings]
    models = [text for each in all_settings for text in texts(each, "model")]
    named = {*logins, *enabled, *(model.partition("/")[0] for model in models), NEEDS_NO_KEY}
    named.update(*configured)
    known = (_read(catalog, catalog.stat().st_mtime_ns) if catalog.is_file() else {}) | WELL_KNOWN
    variables: dict[str, str] = {}
    # A login of the kind "wellknown" is named for the address of its organisation's settings.
    urls, domains = only_urls(logins), []
    for name in {*known, *named} - disabled:
        provider = known.get(name, Provider())
        present = [each for each in provider.variables if environment.get(each)]
        keys = [each for each in present if MODEL_KEY.fullmatch(each)]
        if (enabled and name not in enabled) or not (keys or name in named):
            continue
        own = [each.get(name) for each in configured]
        passed = [*keys, *filter(NO_SECRET.fullmatch, present), *texts(own, "env")]
        variables |= {each: environment[each] for each in passed if each in environment}
        given = [url for key in ("baseURL", "api", "endpoint") for url in texts(own, key)]
        urls += only_urls([*given, *(environment[each] for each in present)])
        api = re.sub(r"\$\{(\w+)\}", lambda found: environment.get(found[1], ""), provider.api)
        if api.startswith("http://") and name in named and not given:
            urls.append(api)  # a model on this machine, such as LM Studio's
        elif host := api.startswith("https://") and urlsplit(api).hostname:
            domains += [host, *(provider.more_hosts if name in logins else ())]
    return SandboxNeeds(variables=variables, urls=urls, domains=domains)


@lru_cache(maxsize=1)
def _read(catalog: Path, changed_at: int) -> dict[str, Provider]:
    """It has several megabytes of models, which are dropped as they are read."""

    def brief(entry: Json) -> Json | None:
        return None if "limit" in entry else entry

    try:
        listed = table(json.loads(catalog.read_bytes(), object_hook=brief))
    except ValueError:
        return {}
    return {
        name: Provider(tuple(texts(table(each).get("env"))), str(table(each).get("api") or ""))
        for name, each in listed.items()
    }
