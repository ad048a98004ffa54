from uuid import uuid4

from review_app.models import Race
from sessions_app.models import Chat, Repository, Worktree

TWO = [{"agent": "claude"}, {"agent": "codex"}]


def test_a_refusal_names_its_cause_and_starts_nothing(track):
    client = track.client()

    def refusal(route=f"repos/{track.repository.id}/races", **body):
        usual = {"text": "Add double", "entrants": TWO} if route.endswith("races") else {}
        response = client.post(f"/api/v1/{route}", usual | body, "application/json")
        assert 400 <= response.status_code < 500, response.text
        return response.json()["message"]

    for body, cause in [
        ({"text": "  "}, "empty"),
        ({"entrants": TWO[:1]}, "from 2 to 5"),
        ({"entrants": TWO * 3}, "from 2 to 5"),
        ({"entrants": [*TWO, {"agent": "nobody"}]}, "nobody"),
        ({"entrants": [*TWO, {"agent": "codex", "model": " "}]}, "model"),
        ({"entrants": [*TWO, {"agent": "codex", "modle": "x"}]}, "modle"),
        ({"base": "no-such-branch"}, "no-such-branch"),
        ({"permission_mode": "wild"}, "permission_mode"),
        ({"patience_seconds": 0}, "patience_seconds"),
    ]:
        assert cause in refusal(**body)
    assert client.get("/dialogs/race").text.count('value="claude" selected') == 2
    typed = {"repo": track.repository.id, "text": "Keep these words", "agent0": "claude"}
    dialog = client.post("/dialogs/race", typed).text
    assert "from 2 to 5" in dialog
    assert "Keep these words" in dialog
    Repository.objects.update(kind="folder")
    assert "plain folder" in refusal()
    assert not any(each.objects.exists() for each in (Race, Chat, Worktree))

    Repository.objects.update(kind="git")
    titles = {each.row.chat.title for each in track.enter("claude", "claude")}
    assert titles == {"Claude A · Add double", "Claude B · Add double"}
    assert "no entrant" in refusal(f"races/{track.id}/keep", chat=str(uuid4()))
    assert "chat" in refusal(f"races/{track.id}/keep")
    assert "no such race" in refusal(f"races/{uuid4()}/judge")
    assert not track.race.is_settled
