from pathlib import Path

import pytest

from sessions_app.actions.worktrees.repositories import store_repository
from sessions_app.git.repositories import RepositoryInfo, repository_name
from tests.support import records


@pytest.mark.parametrize(
    "names",
    [
        {"a:/work/shop": "shop", "b:/work/garden": "garden"},
        {"a:/me/work/shop": "work/shop", "a:/me/forks/shop": "forks/shop"},
        {"a:/x/src/shop": "x/src/shop", "a:/y/src/shop": "y/src/shop", "a:/y/shop": "y/shop"},
        {"a:/shop": "/shop", "a:/shop/shop": "shop/shop"},
        {"a:/work/shop": "shop", "a:/work/shop.git": "shop.git"},
        {"a:/work/shop": "a:shop", "b:/work/shop": "b:shop"},
    ],
)
def test_repositories_with_the_same_folder_name_are_told_apart(api, names):
    for place in [*names, *names]:  # adding one again must not bring its short name back
        host, path = place.split(":")
        found = RepositoryInfo(path, repository_name(Path(path)), "git", [])
        stored = store_repository(records.make_host(host), found)
    assert stored.name == names[place]
    assert {f"{r['host']}:{r['path']}": r["name"] for r in api.get("/repos")["repos"]} == names
