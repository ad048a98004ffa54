from sessions_app.git.shipping import merging
from sessions_app.git.shipping.squashes import remember_squash


def land(folder, branch, base, **how):
    """The steps of git that the merge queue takes for one entry."""
    folder = str(folder)
    old, tip = merging.tip_of(folder, base), merging.tip_of(folder, branch)
    new = merging.merged_commit(folder, (base, old), (branch, tip), **how)
    merging.move_forward(folder, base, old, new)
    if how.get("squash"):
        remember_squash(folder, branch, tip, new)
