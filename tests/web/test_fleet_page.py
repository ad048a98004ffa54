from django.urls import reverse
from django.utils import timezone

from tests.support import records


def test_a_failed_clone_shows_until_the_next_one_begins(client):
    clones = records.make_worktree().repository.host.clones
    mistyped = clones.create(url="/srv/shpo.git", path="/a")
    clones.create(url="/srv/begun-meanwhile.git", path="/b")
    clones.filter(id=mistyped.id).update(error="Not found.", ended_at=timezone.now())
    assert "Could not clone /srv/shpo.git" in client.get(reverse("fleet")).text
    clones.create(url="/srv/shop.git", path="/a")
    page = client.get(reverse("fleet")).text
    assert ("shpo" in page, "Cloning /srv/shop.git" in page) == (False, True)
