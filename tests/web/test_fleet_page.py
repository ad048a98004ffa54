from django.urls import reverse

from sessions_app.actions import jobs
from tests.support import records


def test_a_failed_clone_shows_until_the_next_one_begins(client):
    mistyped = records.make_clone(url="/srv/shpo.git", path="/a")
    records.make_clone(url="/srv/begun-meanwhile.git", path="/b")
    jobs.fail(mistyped, "git_failed", "Not found.")
    assert "Could not clone /srv/shpo.git" in client.get(reverse("fleet")).text
    records.make_clone(url="/srv/shop.git", path="/a")
    page = client.get(reverse("fleet")).text
    assert ("shpo" in page, "Cloning /srv/shop.git" in page) == (False, True)
