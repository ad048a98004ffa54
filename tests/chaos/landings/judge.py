"""Judging a run from its repositories and the API's answers, with none of Orca's own code."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator

from tests.chaos.landings.plan import CHECK
from tests.chaos.landings.project import Project
from tests.chaos.landings.record import Branch, Record

ROUNDS = 2  # that an agent is given


def judge(record: Record) -> dict[str, list[str]]:
    """The cases that break each promise."""
    branches, projects = record.branches, record.projects
    return {
        "lost": [*_each(_lost, branches), *_lost_pushes(record)],
        "doubled": [*_each(_doubled, branches), *record.unequal_answers],
        "red bases": _each(_red_bases, projects),
        "dirty checkouts": [*_each(_litter, projects), *_each(_dirty_worktree, branches)],
        "refused requests": record.refusals,
        "tracebacks": re.findall(r".*\nTraceback", record.output),
    }


def bases(project: Project) -> set[str]:
    """Every commit that the local or the remote base has pointed to."""
    logs = (project.run("git rev-list -g main", each) for each in (project.path, project.remote))
    return {commit for log in logs for commit in log.split()}


def _each(find, things: list) -> list[str]:
    return [case for thing in things for case in find(thing)]


def _has_landed(branch: Branch) -> bool:
    return any(entry["state"] == "landed" for entry in branch.entries)


def _lost(branch: Branch) -> Iterator[str]:
    project, piece = branch.project, branch.piece
    if branch.retries > branch.kills_met:
        yield f"{piece.name} had to be tried again, though no kill cut its agent off"
    if not branch.entries:
        yield f"{piece.name} has no entry"
    elif not _has_landed(branch):
        entry = branch.entries[0]
        if entry["state"] != "needs_user" or not _is_true(branch, entry):
            yield f"{piece.name} is {entry['state']}: {entry['reason']}"
        if _holds(project, project.path, f"work/{piece.name}"):
            yield f"{piece.name} is in the base, and its entry does not say so"
    else:
        commit = branch.entries[0]["commit"]
        for place in (project.path, project.remote):
            if project.attempt(f"git merge-base --is-ancestor {commit} main", place).returncode:
                yield f"the commit of {piece.name} is not in {place.name}"
            for file in filter(None, [f"work/{piece.name}", piece.log]):
                if piece.name not in _holds(project, place, file):
                    yield f"{piece.name} is not in {file} in {place.name}"


def _is_true(branch: Branch, entry: dict) -> bool:
    """Its agent has had its rounds, and what it says is in the way still is."""
    project, folder = branch.project, branch.worktree["path"]
    if entry["rounds"] < ROUNDS:
        return False
    merged = project.attempt("git merge-tree --write-tree main HEAD", folder)
    if entry["code"] == "conflict":
        return merged.returncode == 1
    failed = entry["code"] == "check_failed" and merged.returncode == 0
    return failed and not _passes(project, merged.stdout.strip())


def _lost_pushes(record: Record) -> Iterator[str]:
    for project, name in record.pushed:
        if not _holds(project, project.remote, f"work/{name}"):
            yield f"the colleague's {name} is not on the remote"


def _doubled(branch: Branch) -> Iterator[str]:
    project, piece, name = branch.project, branch.piece, branch.piece.name
    adding = f"git log --format=%H --full-history --no-merges --diff-filter=A main -- work/{name}"
    merging = f"git log --format=%H --merges --grep=\"'{branch.worktree['branch']}' into\" main"
    counts = {
        "entries": len(branch.entries),
        "commits that add its file": len(project.run(adding).split()),
        "merges": len(project.run(merging).split()),
        "lines": _holds(project, project.path, piece.log).count(name) if piece.log else 0,
    }
    yield from (f"{name} has {count} {what}" for what, count in counts.items() if count > 1)
    sent = Counter(message["text"] for message in branch.messages)
    for text in Counter(branch.received) - sent:
        yield f"the agent of {name} got this more often than it was sent: {text[:60]}"
    for round_, count in Counter(re.findall(r"round \d+", " ".join(branch.received))).items():
        if count > 1 + branch.retries:
            yield f"the agent of {name} was given {round_} {count} times"


def _red_bases(project: Project) -> Iterator[str]:
    return (f"{commit} fails" for commit in sorted(bases(project)) if not _passes(project, commit))


def _litter(project: Project) -> Iterator[str]:
    yield from project.run("git status --porcelain").splitlines()
    leftovers = "find project/.git remote.git -name '*.lock' -o -path project/.git/MERGE_HEAD"
    yield from project.run(leftovers, project.home).splitlines()
    yield from (each for each in project.run("git worktree list").splitlines() if "HEAD)" in each)
    yield from project.run("ls -A worktrees/.landing || true", project.home).splitlines()


def _dirty_worktree(branch: Branch) -> Iterator[str]:
    """One that is gone was removed, which Orca refuses to do if anything is uncommitted."""
    looking = "git status --porcelain; git rev-parse -q --verify MERGE_HEAD"
    if _has_landed(branch):
        found = branch.project.attempt(looking, branch.worktree["path"]).stdout
        yield from (f"{branch.piece.name}: {line}" for line in found.splitlines())


def _holds(project: Project, place, file: str) -> list[str]:
    return project.attempt(f"git show main:{file}", place).stdout.split()


def _passes(project: Project, tree: str) -> bool:
    """By the judge's own copy of the check."""
    unpacking = f'copy=$(mktemp -d); trap "rm -r $copy" EXIT; git archive {tree} | tar -xC $copy'
    script = f"{unpacking}; cd $copy; PAUSE=0 sh -c {shlex.quote(CHECK)}"
    places = (project.path, project.remote)  # the colleague's latest may not have been fetched
    return any(project.attempt(script, place).returncode == 0 for place in places)
