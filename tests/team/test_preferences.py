import re

from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees.starting import Place, start_work


def test_what_one_member_allowed_is_offered_to_no_other(full_repo, person):
    bold, careful = person("operate"), person("staff")
    where = (full_repo.repository.id, Place(worktree=full_repo.worktree.id))
    for mode, remember in (("full", True), ("plan", False)):
        what = ("codex", {"permission_mode": mode}, "Go")
        start_work(Requester(bold.user), *where, *what, remember=remember)

    def offered(who):
        page = who.client.get("/", {"worktree": full_repo.worktree.id}).text
        return set(re.findall(r'<option value="(\w+)"[^>]* selected', page))

    assert offered(bold) == {"codex", "full", "check"}
    assert offered(careful) == {"codex", "sandbox", "check"}
