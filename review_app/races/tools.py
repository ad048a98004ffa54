"""The tools of a race's judge. It can read the work of each entrant that passed, and decide."""

import json
from typing import Annotated

from django.utils import timezone
from pydantic import Field

from orca_web.platform.text import storable
from review_app.evidence.events import redacted
from review_app.evidence.files import Snapshot
from review_app.models import Entrant, Race
from review_app.races.judging import TO_END_ITS_TURN, candidates, used_outside_tool
from review_app.races.serializers import Citation
from review_app.races.store import changing_race
from review_app.rules.errors import ToolError
from review_app.rules.races import RaceState, Result
from review_app.tools.catalog import Arguments, Id, Json, Line, Prose, Tool, find
from sessions_app.git.errors import GitError
from sessions_app.models import Chat
from sessions_app.rules.lease import Claim, LeaseLost
from sessions_app.supervision import ToolReply

PAGE = 20_000  # characters


class JudgesTool(Tool):
    def run(self, claim: Claim, race: Race) -> Json:
        raise NotImplementedError


class Read(JudgesTool):
    name = "race_read"
    read_only = True
    entrant: Id
    path: Annotated[str, Field(max_length=4096)] = "."
    diff: bool = False
    offset: Annotated[int, Field(ge=0)] = 0

    def run(self, claim: Claim, race: Race) -> Json:
        snapshot = _snapshot(_entrant(race, self.entrant))
        path = snapshot.relative(self.path)
        if self.diff:
            text = "\n".join(
                f"diff {name}\n{hunks}" for name, hunks in snapshot.diffs(path).items()
            )
        elif snapshot.has_file(path):
            text = "\n".join(snapshot.lines(path))
        else:
            text = snapshot.listing(path)
        end = self.offset + PAGE
        return {
            "text": redacted(text)[self.offset : end],
            "next_offset": end if end < len(text) else None,
        }


class Quote(Arguments):
    path: Line
    quote: Line


class Placing(Arguments):
    entrant: Id
    good_enough: bool
    finding: Prose
    citations: Annotated[list[Quote], Field(min_length=1, max_length=10)]


class Decision(JudgesTool):
    name = "race_decision"
    ends_turn = True
    ranking: Annotated[list[Placing], Field(min_length=1, max_length=5)]
    summary: Prose

    def run(self, claim: Claim, race: Race) -> Json:
        letters = [each.letter for each in candidates(race)]
        if sorted(each.entrant.upper() for each in self.ranking) != letters:
            raise ToolError("bad_ranking", "Place each entrant once.", valid=letters)
        placed = [(_entrant(race, each.entrant), each) for each in self.ranking]
        for entrant, placing in placed:
            entrant.citations = [_cited(entrant, each) for each in placing.citations]
            entrant.finding = storable(placing.finding)
        good = [entrant for entrant, placing in placed if placing.good_enough]
        for rank, entrant in enumerate(good, 1):
            entrant.rank = rank
        with changing_race(race.id) as race:
            _require_judging(claim, race)
            Entrant.objects.bulk_update([e for e, _ in placed], ["rank", "finding", "citations"])
            race.result = Result.RANKED if good else Result.NONE_GOOD_ENOUGH
            race.summary = storable(self.summary)
            race.judge_by = timezone.now() + TO_END_ITS_TURN
        return {"recorded": race.result, "next": "End your turn, with no summary."}


TOOLS: list[type[JudgesTool]] = [Read, Decision]


def listed() -> list[Json]:
    return [tool.listed() for tool in TOOLS]


def call(claim: Claim, name: str, arguments: object) -> ToolReply:
    try:
        tool = find(TOOLS, name)
        race = _require_judging(claim, Race.objects.filter(judge=claim.chat_id).first())
        answer = tool.called_with(arguments).run(claim, race)
    except GitError as error:
        failure = ToolError("snapshot_unreadable", error.message)
    except ToolError as error:
        failure = error
    else:
        return ToolReply(json.dumps(answer, ensure_ascii=False), ends_turn=tool.ends_turn)
    return ToolReply(json.dumps({"error": failure.body}, ensure_ascii=False), failed=True)


def _require_judging(claim: Claim, race: Race | None) -> Race:
    if not Chat.objects.filter(id=claim.chat_id, lease__fence=claim.fence).exists():
        raise LeaseLost(claim)
    if not race or race.state != RaceState.JUDGING or race.judge_id != claim.chat_id or race.result:
        raise ToolError("review_closed", "This race takes no more calls.", "End your turn.")
    if used_outside_tool(claim.chat_id):
        raise ToolError("outside_tool", "You used a tool that is not Orca's. Stop.")
    return race


def _entrant(race: Race, letter: str) -> Entrant:
    known = {each.letter: each for each in candidates(race)}
    if letter.upper() not in known:
        raise ToolError("no_such_entrant", "There is no such entrant.", valid=list(known))
    return known[letter.upper()]


def _snapshot(entrant: Entrant) -> Snapshot:
    return Snapshot(entrant.chat.worktree.path, entrant.snapshot, entrant.survey["since"])


def _cited(entrant: Entrant, cited: Quote) -> Citation:
    """A line that the entrant has removed is cited as line 0."""
    snapshot, words = _snapshot(entrant), " ".join(cited.quote.split())
    path = snapshot.relative(cited.path)
    lines = snapshot.lines(path) if snapshot.has_file(path) else []
    removed = dict(entrant.survey["hunks"]).get(path, "").split("\n")
    numbered = [*enumerate(lines, 1), *((0, each[1:]) for each in removed if each[:1] == "-")]
    for number, line in numbered:
        if words in " ".join(line.split()):
            return Citation(path=path, line=number, quote=redacted(line.strip())[:300])
    message = f"No line of {path} in entrant {entrant.letter} has the words “{cited.quote}”."
    raise ToolError("bad_citation", message, "Copy them from one line, without a diff's + or -.")
