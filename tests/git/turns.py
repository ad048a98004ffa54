"""A chat's turns and rewinds, at the level of git."""

from contextlib import contextmanager

from sessions_app.git.snapshots import moving, taking_back
from sessions_app.git.snapshots.taking_back import Step, Wish


def take_back(snapshots, wish, overwrite=False):
    """Returns the plan, and the step that carrying it out was."""
    plan = taking_back.plan(snapshots, wish)
    if not overwrite:
        plan.require_no_conflict()
    moments = moving.keep_both(snapshots, plan.snapshot.moment, plan.target)
    moving.move(snapshots, *moments)
    return plan, Step(*moments, is_turn=False)


class Chat:
    def __init__(self, snapshots):
        self.snapshots, self.steps, self.users_commits = snapshots, [], []

    @contextmanager
    def turn(self, known_by="moment"):
        before = getattr(self.snapshots.take("turn"), known_by)
        yield
        self.steps.append(Step(before, getattr(self.snapshots.take("turn"), known_by)))

    def wish(self, to=0):
        return Wish(self.steps[to:], "main", self.users_commits)

    def rewind(self, to=0, overwrite=False):
        plan, step = take_back(self.snapshots, self.wish(to), overwrite)
        self.steps.append(step)
        return plan

    def undo(self):
        return self.rewind(-1)
