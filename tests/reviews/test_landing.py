"""What a review's result means for a landing."""

from uuid import UUID

from review_app.controller import landings
from review_app.controller.outdating import look_at_files
from review_app.landing import actions, joining
from review_app.models import Landing
from sessions_app.actions.job_queue import add_job
from sessions_app.models import Repository
from sessions_app.runtime.jobs.work import Work
from tests.reviews.checked_chat import ONE_NODE
from tests.support.refusals import refused
from tests.support.repositories import git


def land(chat, **wish):
    asked = actions.land(chat.requester, chat.primary.chat.worktree_id, actions.Wish(**wish))
    actions.cancel_landing(chat.requester, UUID(asked["id"]))
    return asked["despite_review"]


def test_landing_despite_a_failed_or_outdated_review_is_a_choice_that_is_recorded(checked_chat):
    chat = checked_chat
    chat.set(review_verification="log")
    chat.configure(check_command="test -e good")
    chat.activate(ONE_NODE).submit({"bad": "1"})
    with refused("review_failed"):
        land(chat)
    assert land(chat, despite_review=True)

    chat.submit({"good": "1"}).pass_laxly()
    assert not land(chat, despite_review=True)
    chat.write({"more": "1"})
    look_at_files(chat.primary.chat.worktree)
    with refused("review_outdated"):
        land(chat)


def test_a_review_that_fails_after_land_was_pressed_is_not_passed_over(checked_chat):
    chat = checked_chat
    chat.set(review_verification="log")
    chat.configure(check_command="test -e good")
    chat.activate(ONE_NODE).submit({"bad": "1"})
    git(chat.folder, "switch", "--create", "topic")
    worktree = chat.primary.chat.worktree
    landing = Landing.objects.create(worktree=worktree, branch="topic", base="main")
    job = add_job(worktree=worktree, kind=landings.JOIN, arguments={"landing": str(landing.id)})
    with refused("review_failed"):
        joining.join(Work(chat.context, job))

    landings.ask_user(landing, "review_failed", "Its last review did not pass.")
    with refused("review_failed"):
        land(chat)
    assert land(chat, despite_review=True)


def test_a_task_that_is_told_to_lands_the_files_that_passed(checked_chat):
    chat = checked_chat
    chat.set(review_verification="log")
    chat.configure(check_command="true")
    Repository.objects.update(path=chat.folder / ".git")  # so that this counts as a linked worktree
    chat.activate(ONE_NODE).say("/task land-on")
    assert not Landing.objects.exists()
    chat.submit({"good": "1"}).pass_laxly()
    landing = Landing.objects.get()
    assert (chat.task.phase, landing.state) == ("complete", "queued")
    assert landing.files_identity == chat.latest_review.files_identity
    assert landing.commit_message
