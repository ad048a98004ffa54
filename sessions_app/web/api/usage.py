"""What agents use, and going on after a usage limit or a budget has stopped them."""

from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import spending
from sessions_app.actions.chats import going_on, handing_over
from sessions_app.queries import usage
from sessions_app.queries.serializers import ChatDetailAnswer
from sessions_app.rules.schedules import checked_zone
from sessions_app.web.api.bodies import Change
from sessions_app.web.api.chats import Options
from sessions_app.web.shell.pages import find_chat

router = Router(tags=["usage"])


class Period(Schema):
    days: int = Field(30, ge=1, le=usage.MOST_DAYS)
    timezone: str = "UTC"


class DailyBudget(Change):
    usd: float | None = None
    tokens: int | None = None
    timezone: str = Field("UTC", description="In which a day begins.")


class GoingOn(Change):
    when: going_on.When = Field("reset", description="`never` takes back an earlier `reset`.")
    all: bool = Field(default=False, description="Every chat that the same thing has stopped.")


class StandingChoice(Change):
    goes_on_after_limits: bool


class Successor(Options):
    agent: str
    text: str = Field("", description="Its first message. It is told to carry on if left out.")


AT_THE_RESET = GoingOn(when="reset")


@router.get("/usage", response=usage.UsageAnswer)
@requires(Need.NO_ROLE)
def read_usage(request: HttpRequest, period: Query[Period]) -> usage.UsageAnswer:
    """Of the repositories that you can view, reviews included."""
    return usage.usage(access_of(request), period.days, checked_zone(period.timezone))


@router.get("/chats/{chat_id}/usage", response=usage.Total)
@requires(Need.VIEW)
def chat_usage(request: HttpRequest, chat_id: UUID) -> usage.Total:
    """Its reviews included."""
    return usage.of_chat(find_chat(chat_id))


@router.get("/budget", response=usage.BudgetAnswer)
@requires(Need.STAFF)
def read_daily_budget(request: HttpRequest) -> usage.BudgetAnswer:
    return usage.daily_budget()


@router.put("/budget", response=usage.BudgetAnswer)
@requires(Need.STAFF)
def set_daily_budget(request: HttpRequest, body: DailyBudget) -> usage.BudgetAnswer:
    """For all agents together, each day. With neither amount, there is none."""
    return spending.set_daily_budget(body.requester(request), body.usd, body.tokens, body.timezone)


@router.post("/chats/{chat_id}/go-on", response=going_on.GoingOnAnswer)
@requires(Need.OPERATE)
def go_on(
    request: HttpRequest, chat_id: UUID, body: GoingOn = AT_THE_RESET
) -> going_on.GoingOnAnswer:
    """After a usage limit or a spent budget. A limit that names no reset is given an hour."""
    return going_on.go_on(body.requester(request), chat_id, body.when, body.all)


@router.post("/chats/{chat_id}/hand-over", response=ChatDetailAnswer)
@requires(Need.OPERATE)
def hand_over(request: HttpRequest, chat_id: UUID, body: Successor) -> ChatDetailAnswer:
    """A new chat in the same worktree, whose agent is given the conversation so far."""
    what = (body.agent, body.options(), body.text)
    return handing_over.hand_over(body.requester(request), chat_id, *what)


@router.patch("/me/settings", response=spending.SettingsAnswer)
@requires(Need.NO_ROLE)
def change_own_settings(request: HttpRequest, body: StandingChoice) -> spending.SettingsAnswer:
    return spending.choose_going_on(body.requester(request), body.goes_on_after_limits)
