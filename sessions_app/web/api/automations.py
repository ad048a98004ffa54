from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, access_of, requires
from sessions_app.actions.automations import editing, running
from sessions_app.models import Automation, Repository, Role
from sessions_app.queries import automations
from sessions_app.queries.automations import AutomationAnswer, RunAnswer
from sessions_app.rules.worktrees import WhenDone
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.api.chats import Options

router = Router(tags=["automations"])

MAY_BE_NULL = {"budget_usd", "budget_tokens", "model", "effort"}


class Terms(Options):
    base: str | None = None
    when_done: WhenDone | None = Field(None, description="`check` at first.")
    approves_plans: bool | None = Field(None, description="Of a task, once its review passes it.")
    budget_usd: float | None = Field(None, description="For each run. Null for none.")
    budget_tokens: int | None = None
    paused: bool | None = None

    def given(self) -> dict[str, object]:
        fields = self.model_dump(exclude_unset=True, exclude={"op_id", "repo"})
        return {n: value for n, value in fields.items() if value is not None or n in MAY_BE_NULL}


class NewAutomation(Terms):
    repo: UUID
    schedule: str = Field(description="As in cron, such as `0 9 * * mon-fri`.")
    timezone: str = Field(description="Such as `Europe/Paris`.")
    text: str = Field(description="A prompt, or `/task` and an objective.")
    agent: str


class AutomationChanges(Terms):
    schedule: str | None = None
    timezone: str | None = None
    text: str | None = None
    agent: str | None = None


class Automations(TypedDict):
    automations: list[AutomationAnswer]


class Runs(TypedDict):
    runs: list[RunAnswer]


@router.get("/automations", response=Automations)
@requires(Need.NO_ROLE)
def list_automations(request: HttpRequest) -> Automations:
    found = access_of(request).limit(Automation.objects.select_related("owner"), "repository")
    return {
        "automations": list(map(automations.serialize_automation, found.order_by("created_at")))
    }


@router.post("/automations", response=AutomationAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def create_automation(request: HttpRequest, body: NewAutomation) -> AutomationAnswer:
    """With no `permission_mode`, it runs in the sandbox, or asks first where there is none."""
    access_of(request).require(Role.OPERATE, Repository.objects.filter(id=body.repo), "id")
    return editing.create_automation(body.requester(request), body.repo, body.given())


@router.get("/automations/{automation_id}", response=AutomationAnswer)
@requires(Need.VIEW)
def automation(request: HttpRequest, automation_id: UUID) -> AutomationAnswer:
    return automations.serialize_automation(automations.find_automation(automation_id))


@router.patch("/automations/{automation_id}", response=AutomationAnswer)
@requires(Need.OPERATE)
def change_automation(
    request: HttpRequest, automation_id: UUID, body: AutomationChanges
) -> AutomationAnswer:
    """Unless you only pause it, it runs with your rights from now on."""
    return editing.change_automation(body.requester(request), automation_id, body.given())


@router.delete("/automations/{automation_id}", response=editing.DeletedAutomation)
@requires(Need.OPERATE)
def delete_automation(
    request: HttpRequest, automation_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> editing.DeletedAutomation:
    return editing.delete_automation(body.or_in(query).requester(request), automation_id)


@router.get("/automations/{automation_id}/runs", response=Runs)
@requires(Need.VIEW)
def list_runs(request: HttpRequest, automation_id: UUID) -> Runs:
    """The latest 200, newest first."""
    this = Automation.objects.filter(id=automations.find_automation(automation_id).id)
    runs = automations.latest_runs(this, running.KEPT_RUNS)
    return {"runs": [automations.serialize_run(each.run, each.state, each.cause) for each in runs]}


@router.post("/automations/{automation_id}/runs", response=RunAnswer)
@requires(Need.OPERATE)
def run_automation(request: HttpRequest, automation_id: UUID, body: Change = NO_BODY) -> RunAnswer:
    """Starts one now, even if it is paused."""
    return running.run_now(body.requester(request), automation_id)
