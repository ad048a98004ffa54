from dataclasses import asdict
from typing import Any

from django.http import HttpRequest
from ninja import Field, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import agents
from sessions_app.actions.sign_in import begin_sign_in
from sessions_app.models import all_agents
from sessions_app.queries import host_calls, hosts
from sessions_app.queries.serializers import AgentAnswer, serialize_agent
from sessions_app.queries.terminals import TerminalAnswer
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["agents"])


class AgentChanges(Change):
    label: str | None = None
    command: str | None = None
    arguments: list[str] | None = None
    environment: dict[str, str | None] | None = Field(
        None, description="All of its variables. A null keeps the stored value."
    )

    def changes(self) -> agents.Changes:
        return agents.Changes(self.label, self.command, self.arguments, self.environment)


class NewAgent(AgentChanges):
    label: str
    protocol: str


class SignIn(Change):
    host: str | None = None
    with_code: bool = Field(default=False, description="For Codex, from another machine.")


class Agents(TypedDict):
    agents: list[AgentAnswer]


class StandingAnswer(TypedDict):
    state: str
    cause: str
    program: str


@router.get("/agents", response=Agents)
@requires(Need.NO_ROLE)
def list_agents(request: HttpRequest) -> Agents:
    """Only staff are shown the command lines."""
    found = list(map(serialize_agent, all_agents().values()))
    if not access_of(request).staff:
        found = [{**agent, "command": "", "arguments": []} for agent in found]
    return {"agents": found}


@router.post("/agents", response=AgentAnswer)
@requires(Need.STAFF)
def add_agent(request: HttpRequest, body: NewAgent) -> AgentAnswer:
    """Its `name` is made from the label."""
    return agents.add_agent(body.requester(request), body.protocol, body.changes())


@router.patch("/agents/{name}", response=AgentAnswer)
@requires(Need.STAFF)
def change_agent(request: HttpRequest, name: str, body: AgentChanges) -> AgentAnswer:
    """A chat's agent is restarted with the changes once its turn is over."""
    return agents.change_agent(body.requester(request), name, body.changes())


@router.delete("/agents/{name}", response=AgentAnswer)
@requires(Need.STAFF)
def remove_agent(request: HttpRequest, name: str) -> AgentAnswer:
    """A preset goes back to how it came."""
    return agents.remove_agent(NO_BODY.requester(request), name)


@router.get("/agents/{name}/status", response=StandingAnswer)
@requires(Need.NO_ROLE)
def check_agent(request: HttpRequest, name: str, host: str | None = None) -> Any:
    """Whether it is installed and signed in. Ask again while the state is `checking`."""
    agent = agents.find_agent(name)
    asked = hosts.find_host(host, access_of(request).hosts())
    return asdict(host_calls.check_agent.ask(asked, agent.name))


@router.post("/agents/{name}/sign-in", response=TerminalAnswer)
@requires(Need.STAFF)
def sign_agent_in(request: HttpRequest, name: str, body: SignIn) -> TerminalAnswer:
    """Opens a terminal with the agent's own sign-in, or gives the one that is under way."""
    agent, host = agents.find_agent(name), hosts.find_host(body.host)
    return begin_sign_in(body.requester(request), agent.name, host.id, body.with_code)
