"""Adding, changing and removing agent profiles. No answer ever holds a variable's value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.utils.text import slugify

from orca_web.platform.english import _
from orca_web.platform.text import redact, storable
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider.leases import outdate_providers
from sessions_app.models import AgentProfile, Chat, Operation, all_agents
from sessions_app.providers.agents import Agent
from sessions_app.providers.registry import PRESETS, PROTOCOLS
from sessions_app.queries.serializers import AgentAnswer, serialize_agent
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

LONGEST_LABEL = 60
MOST_CHARACTERS = 100_000  # in all; Linux takes no longer variable or argument
VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Changes:
    """None keeps what is stored, for a whole field or for one variable's value.

    The ledger's fingerprints include this class's name.
    """

    label: str | None = None
    command: str | None = None
    arguments: Sequence[str] | None = None
    environment: Mapping[str, str | None] | None = None


def find_agent(name: str) -> Agent:
    agents = all_agents()
    if name not in agents:
        known = {"agent": storable(name[:64]), "known": ", ".join(agents)}
        raise NotFound(_("There is no agent “%(agent)s”. Use: %(known)s.") % known)
    return agents[name]


@operation
def add_agent(asked: Operation, protocol: str, changes: Changes) -> AgentAnswer:
    if protocol not in PROTOCOLS:
        message = _("The protocol is one of: %(known)s.") % {"known": ", ".join(PROTOCOLS)}
        raise BadInput("unknown_protocol", message)
    profile = AgentProfile(protocol=protocol)
    _apply(profile, changes)
    profile.name = slugify(profile.label, allow_unicode=True)[:64]
    if not profile.name:
        raise BadInput("bad_name", _("The name needs a letter or a digit."))
    if profile.name in PRESETS:
        raise _name_taken()
    try:
        with transaction.atomic():
            profile.save(force_insert=True)
            return record(asked, serialize_agent(profile.agent))
    except IntegrityError:
        raise _name_taken() from None


@operation
def change_agent(asked: Operation, name: str, changes: Changes) -> AgentAnswer:
    with transaction.atomic():
        agent = find_agent(name)
        as_it_is = {
            "label": agent.label,
            "protocol": agent.protocol.name,
            "command": agent.command,
            "arguments": list(agent.arguments),
        }
        profile = AgentProfile.objects.select_for_update().get_or_create(as_it_is, name=name)[0]
        _apply(profile, changes)
        profile.save()
        outdate_providers(Chat.objects.filter(agent=name))
        return record(asked, serialize_agent(profile.agent))


@operation
def remove_agent(asked: Operation, name: str) -> AgentAnswer:
    """A preset goes back to how it came. The chats of any other stay, and cannot start."""
    with transaction.atomic():
        agent = find_agent(name)
        AgentProfile.objects.filter(name=name).delete()
        outdate_providers(Chat.objects.filter(agent=name))
        return record(asked, serialize_agent(PRESETS.get(name, agent)))


def _name_taken() -> Refusal:
    return Refusal("name_taken", _("There is already an agent of that name."))


def _apply(profile: AgentProfile, changes: Changes) -> None:
    if changes.label is not None:
        profile.label = " ".join(changes.label.split())
        others = (agent for agent in all_agents().values() if agent.name != profile.name)
        if any(agent.label.casefold() == profile.label.casefold() for agent in others):
            raise _name_taken()
    if changes.command is not None:
        profile.command = changes.command.strip()
    if changes.arguments is not None:
        profile.arguments = list(changes.arguments)
    if changes.environment is not None:
        profile.environment = _variables(changes.environment, profile.environment)
    _check(profile)


def _variables(given: Mapping[str, str | None], stored: Mapping[str, str]) -> dict[str, str]:
    for name, value in given.items():
        # Not quoted, since what stands in the place of a name may be a secret.
        if not VARIABLE_NAME.fullmatch(name):
            message = _("A variable's name is made of letters, digits and underscores.")
            raise BadInput("bad_variable", message)
        if value is None and name not in stored:
            raise BadInput("bad_variable", _("%(name)s has no value yet.") % {"name": name})
    return {name: stored[name] if value is None else value for name, value in given.items()}


def _check(profile: AgentProfile) -> None:
    command_line = [profile.command, *profile.arguments]
    texts = [*command_line, *profile.environment, *profile.environment.values()]
    if sum(len(text) + 1 for text in texts) > MOST_CHARACTERS:
        message = _("A profile holds up to %(limit)s characters.")
        raise BadInput("profile_too_large", message % {"limit": f"{MOST_CHARACTERS:,}"})
    if not (0 < len(profile.label) <= LONGEST_LABEL and profile.label.isprintable()):
        message = _("The name is 1 to %(limit)d printable characters.") % {"limit": LONGEST_LABEL}
        raise BadInput("bad_name", message)
    if storable(texts) != texts:
        raise BadInput("bad_text", _("A profile cannot hold NUL characters or broken Unicode."))
    if not (profile.command or PROTOCOLS[profile.protocol].usual_program):
        raise BadInput("bad_command", _("This protocol needs a command."))
    if VARIABLE_NAME.fullmatch(profile.command.partition("=")[0]) and "=" in profile.command:
        raise BadInput("bad_command", _("Variables go in the environment, not in the command."))
    if "/" in profile.command and not profile.command.startswith(("/", "~")):
        raise BadInput("bad_command", _("The command is a name on PATH, or a full path."))
    # The second spelling catches an option whose value is the next argument.
    spellings = [" ".join(command_line), "=".join(command_line)]
    if any(redact(line, profile.agent.secrets) != line for line in spellings):
        message = _(
            "The command line seems to hold a secret, and any user of the machine can read it "
            "there. Put it in the environment."
        )
        raise BadInput("secret_in_arguments", message)
