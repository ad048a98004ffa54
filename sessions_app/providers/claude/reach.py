"""Where Claude's model is, and which of the user's variables it needs to get there."""

from collections.abc import Iterator

from orca_web.platform.english import _
from sessions_app.providers.contract import Environment
from sessions_app.providers.sandboxed import variables_like

OWN_VARIABLES = (
    r"(?!ANTHROPIC_ADMIN_|CLAUDE_CODE_(OAUTH_REFRESH_TOKEN|DISABLE_CRON))"
    r"((ANTHROPIC|CLAUDE_CODE|DISABLE|BASH_DEFAULT|BASH_MAX)_\w+|DO_NOT_TRACK|ENABLE_TOOL_SEARCH"
    r"|(API|MCP|MCP_TOOL)_TIMEOUT(_MS)?|MAX_\w+_TOKENS|USE_BUILTIN_RIPGREP|CLAUDE_AUTOCOMPACT_\w+)"
)
AWS_VARIABLES = (
    r"AWS_((DEFAULT_)?REGION|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)"
)
GOOGLE_KEY = "GOOGLE_APPLICATION_CREDENTIALS"
GOOGLE_VARIABLES = rf"CLOUD_ML_REGION|VERTEX_REGION_\w+|G(OOGLE_)?CLOUD_PROJECT|{GOOGLE_KEY}"
KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# Telemetry, error reports, updates, and the connectors of the user's claude.ai account.
UNWANTED = (
    *("statsig.anthropic.com", "cdn.growthbook.io", "*.sentry.io", "*.datadoghq.com"),
    *("downloads.claude.ai", "mcp-proxy.anthropic.com"),
)
# For each cloud, what can sign in to it with no file from the home folder and no metadata service.
CLOUD_KEYS = {
    "BEDROCK": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"),
    "VERTEX": (GOOGLE_KEY,),
    "FOUNDRY": ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
}


def cloud(environment: Environment) -> str:
    return next((name for name in CLOUD_KEYS if _on(environment, f"CLAUDE_CODE_USE_{name}")), "")


def require_a_key_for_the_cloud(environment: Environment) -> None:
    name = cloud(environment)
    if not name or _on(environment, f"CLAUDE_CODE_SKIP_{name}_AUTH"):
        return
    if not any(map(environment.get, keys := CLOUD_KEYS[name])):
        raise OSError(
            _(
                "In a sandbox, Claude cannot use your cloud account's own sign-in for %(name)s. "
                "Set %(names)s for this agent in Settings."
            )
            % {"name": name.title(), "names": " or ".join(keys)}
        )


def variable_names(environment: Environment) -> set[str]:
    more = {"BEDROCK": AWS_VARIABLES, "VERTEX": GOOGLE_VARIABLES}.get(cloud(environment), "")
    return {*variables_like(OWN_VARIABLES, environment), *variables_like(more, environment)}


def base_urls(environment: Environment) -> list[str]:
    return list(variables_like(r"ANTHROPIC_(\w+_)?BASE_URL", environment).values())


def domains(environment: Environment) -> Iterator[str]:
    yield "api.anthropic.com"
    match cloud(environment):
        case "BEDROCK":
            region = environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION")
            for service in ("bedrock", "bedrock-runtime"):
                yield f"{service}.{region or 'us-east-1'}.amazonaws.com"
        case "VERTEX":
            yield from ("oauth2.googleapis.com", "aiplatform.googleapis.com")
            regions = variables_like(r"CLOUD_ML_REGION|VERTEX_REGION_\w+", environment).values()
            yield from (f"{each}-aiplatform.googleapis.com" for each in {*regions, "us-east5"})
        case "FOUNDRY" if resource := environment.get("ANTHROPIC_FOUNDRY_RESOURCE"):
            yield f"{resource}.services.ai.azure.com"


def _on(environment: Environment, name: str) -> bool:
    return environment.get(name, "").lower() in ("1", "true", "yes", "on")
