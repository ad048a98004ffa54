import pytest
from django.template.loader import render_to_string
from django.urls import reverse

from tests.support import records


@pytest.mark.parametrize("name", ["commit", "conflicts", "push", "pull_request"])
def test_a_form_is_left_as_it_is_while_its_worker_does_not_answer(client, name):
    worktree = records.make_worktree()
    typed = {"branch": worktree.branch, "base": "main", "title": "Fix", "message": "Fix"}
    response = client.post(reverse(name, args=[worktree.id]), typed | {"paths": '["a.txt"]'})
    assert (response.status_code, response["Content-Type"]) == (503, "text/plain; charset=utf-8")
    assert response.text.startswith("The worker on laptop is not answering.")


@pytest.mark.parametrize("remote", ["", "origin"])
def test_push_is_disabled_without_a_remote(remote):
    drawn = render_to_string("dialogs/push.html", {"remote": remote})
    assert ('<button class="primary" disabled>' in drawn) == (not remote)
