"""Seeded work in a real repository, done through the real runtime and its jobs.

Every edit writes a word that was never written before, so it can be told whose each line is and
where it has got to. After each move:

- whatever an action of Orca's took away can be had back, even after the user's gc;
- the Changes panel lists just what `git status` does;
- a rewind took back the chat's work and nobody else's, and a refusal changed nothing;
- nothing of Orca's is in the user's refs or objects.
"""

import random
import re
from itertools import count

from review_app.landing.actions import merge_into_base
from sessions_app.actions.chats import rewinding
from sessions_app.actions.worktrees import operations
from sessions_app.git import changes
from sessions_app.git.snapshots import pruning
from sessions_app.git.snapshots.moments import read_moment
from sessions_app.rules.refusals import Refusal
from tests.support.product import wait_until
from tests.support.repositories import commit, contents, everything, git, write_files
from tests.support.stores import collect_garbage

WORD = re.compile(r"<\w+ \d+>")
SLOTS = 4
BLANK = "".join(f"slot {slot}\n1\n2\n3\n" for slot in range(SLOTS))
SHARED = ["a.txt", "b.txt", "src/c.txt"]
EXPECTED_REFUSALS = {
    *("changed_since", "commit_builds_on_it", "no_snapshot", "history_rewritten"),
    *("conflict", "nothing_to_merge", "nothing_to_commit", "would_overwrite"),
}
MOVES = {
    "turn": 6,
    "edit": 3,
    "stage": 2,
    "stage_only": 1,
    "commit": 1,
    "ignore": 1,
    "others_commit": 2,
    "update": 2,
    "merge": 1,
    "rewind": 5,
    "undo": 2,
    "discard": 2,
    "remove_and_recreate": 1,
    "collect_garbage": 1,
}


def words_in(text):
    return set(WORD.findall(text))


class WorkMachine:
    def __init__(self, project, seed):
        self.project, self.dice, self.numbers = project, random.Random(seed), count()
        commit(project.folder, dict.fromkeys(SHARED, BLANK))
        write_files(project.folder, {".git/info/exclude": ""})
        self.worktree, self.folder = project.new_worktree()
        self.chats = [project.worker_host.new_chat(self.worktree) for _ in range(2)]
        self.agents, self.history, self.undoable = {}, [], []
        self.turns = []  # each with its chat, its message and the words that it wrote
        self.written, self.ever_staged, self.replaced = set(), set(), set()
        self.adopted = set()  # by someone who committed or brought back a chat's words
        self.commits_of = {}  # by subject
        self.debts = []  # words, and the snapshot that has to hold them

    def run(self, moves):
        self.make(self.dice.choices(list(MOVES), list(MOVES.values()), k=moves))

    def make(self, moves):
        for name in moves:
            self.history.append(name)
            getattr(self, name)()
            self.check_panel()
            self.check_nothing_of_ours()
        self.collect_garbage()

    # What people and agents do

    def turn(self):
        chat = self.dice.choices(self.chats, [3, 1])[0]
        message = chat.send("Go on")
        if chat not in self.agents:
            self.agents[chat] = self.project.worker_host.puppets.next().ready()
        self.agents[chat].begin_turn()
        words = {self.write("chat") for _ in range(self.dice.randint(1, 2))}
        then = self.dice.choice(["", "", "stage", "commit", "commit", "update"])
        self.history.append(f"({self.chats.index(chat)}: {' '.join(sorted(words))} {then})")
        if then == "commit":
            self.commit_all(message)
        elif then:
            getattr(self, then)()
        self.agents[chat].end_turn()
        wait_until(lambda: chat.messages[-1].tree_after, "the snapshot after")
        wait_until(lambda: not chat.row.busy, "the turn to end")
        self.turns.append((chat, message, words))

    def edit(self):
        self.history.append(self.write("user"))

    def write(self, who, folder=None):
        folder, word = folder or self.folder, f"<{who} {next(self.numbers)}>"
        name = self.dice.choice([*SHARED, f"new/{who}-{next(self.numbers)}.txt"])
        lines = ((folder / name).read_text() if (folder / name).exists() else BLANK).split("\n")
        slot = 4 * self.dice.randrange(SLOTS)
        self.replaced |= words_in(lines[slot])
        lines[slot] = word
        write_files(folder, {name: "\n".join(lines)})
        self.written.add(word)
        return word

    def stage(self):
        git(self.folder, "add", "--all")
        self.ever_staged |= self.on_disk()

    def stage_only(self):
        self.stage()
        before = self.on_disk()
        git(self.folder, "restore", "--source=HEAD", "--worktree", self.dice.choice(SHARED))
        self.adopted |= before ^ self.on_disk()

    def commit_all(self, by):
        subject = f"Commit {next(self.numbers)}"
        self.ever_staged |= self.on_disk()
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--allow-empty", "-m", subject)
        self.commits_of[subject] = by

    def ignore(self):
        name, word = f"local-{next(self.numbers)}.cfg", f"<ignored {next(self.numbers)}>"
        with (self.project.folder / ".git/info/exclude").open("a") as patterns:
            patterns.write(f"{name}\n")
        write_files(self.folder, {name: word})
        self.written.add(word)

    def others_commit(self):
        subject = f"Theirs {next(self.numbers)}"
        self.ever_staged.add(self.write("other", self.project.folder))
        commit(self.project.folder, {}, subject)
        self.commits_of[subject] = "other"

    def collect_garbage(self):
        collect_garbage(self.project.folder)
        store = self.project.store
        (store.path / "packed").write_text(str(-(10**12)))  # so that it collects now
        pruning.prune(store, 10**9)
        for path in (store.path / "scratch").glob("??/*"):
            path.unlink()
        for words, snapshot in self.debts:
            moment = read_moment(store, snapshot)
            assert moment, f"A snapshot is lost: {self.history}"
            asking = ("grep", "-h", "<", moment.files, moment.index, moment.committed)
            held = words_in(store.git(*asking, ok_statuses=(0, 1)))
            assert words <= held, f"Work is lost: {words - held} {self.history}"

    # What they have Orca do

    def commit(self):
        subject, paths = f"Commit {next(self.numbers)}", sorted(self.status())
        before, chosen = self.on_disk(), self.dice.sample(paths, (len(paths) + 1) // 2)
        self.ever_staged |= before
        if chosen and self.do(operations.commit, *self.on_branch, subject, chosen):
            self.commits_of[subject] = "user"
            self.adopted |= self.committed()
        assert self.on_disk() == before, self.history

    def update(self):
        before = self.on_disk() - self.committed()
        if self.do(operations.update_from_base, *self.on_branch, "main"):
            self.adopted |= self.committed("main")
        assert before <= self.on_disk(), f"Work is lost: {self.history}"

    def merge(self):
        before = everything(self.folder)[0], self.subjects("main")
        if self.do(merge_into_base, *self.on_branch, "main", False, ""):
            self.adopted |= self.committed()
        assert (contents(self.folder), before[1] <= self.subjects("main")) == (before[0], True)

    def rewind(self):
        if not self.turns:
            return
        at = self.dice.randrange(max(len(self.turns) - 3, 0), len(self.turns))
        chat, message, _words = self.turns[at]
        self.history.append(f"(to turn {at})")
        its_turns = {turn[1] for turn in self.turns if turn[0] is chat}
        its_words = {word for turn in self.turns if turn[0] is chat for word in turn[2]}
        later = [turn for turn in self.turns[at:] if turn[0] is chat]
        theirs = self.on_disk() - its_words - self.replaced
        their_commits = {s for s in self.subjects() if self.commits_of.get(s) not in its_turns}
        if not self.undoably(rewinding.rewind, message, "files"):
            return
        assert theirs <= self.on_disk(), f"Someone's edit is undone: {self.history}"
        assert their_commits <= self.subjects(), f"Someone's commit is undone: {self.history}"
        taken_back = {word for turn in later for word in turn[2]} - self.adopted
        left = taken_back & (self.on_disk() | (self.staged() - self.committed()))
        assert not left, f"The chat's work is left: {left} {self.history}"
        unmerged = {self.commits_of.get(each) for each in self.subjects("main..HEAD")}
        assert not unmerged & {turn[1] for turn in later}, f"A commit is left: {self.history}"

    def undo(self):
        if self.undoable:
            job = self.undoable.pop(self.dice.randrange(len(self.undoable)))
            theirs = self.on_disk() - job["words"] - self.replaced
            if self.undoably(rewinding.undo, job["id"]):
                assert theirs <= self.on_disk(), f"Someone's edit is undone: {self.history}"

    def discard(self):
        if paths := sorted(self.status()):
            path, others = self.dice.choice(paths), contents(self.folder)
            listed = changes.changes_since(str(self.folder), "HEAD").files
            file = next(each for each in listed if path in (each.path, each.old_path))
            assert self.undoably(operations.discard, *self.on_branch, [file.path]), self.history
            self.adopted |= self.committed()
            for name in {file.path, file.old_path}:
                others.pop(name, None)
            assert path not in self.status(), self.history
            assert others.items() <= contents(self.folder).items(), self.history

    def remove_and_recreate(self):
        before, subjects = contents(self.folder), self.subjects()
        self.worktree.refresh_from_db()
        branch = self.dice.choice([None, self.worktree.branch])
        staged_only = self.staged() - self.on_disk() - self.committed()
        saved = self.project.remove(self.worktree, force=True, delete_branch=branch)
        self.agents.clear()
        self.turns.clear()  # their snapshots are freed
        self.collect_garbage()
        if staged_only:
            kept = self.project.stored("log", "--patch", "--max-count=2", saved["ref"])
            assert staged_only <= words_in(kept), f"Work is lost: {self.history}"
        self.project.do(operations.recreate, self.worktree.id)
        self.worktree.refresh_from_db()
        assert contents(self.folder) == before, f"Work is lost: {self.history}"
        assert self.subjects() == subjects, f"Work is lost: {self.history}"

    def do(self, action, *arguments):
        """None if it was refused, which must change nothing."""
        before = everything(self.folder)
        try:
            return self.project.do(action, *arguments)
        except Refusal as refusal:
            self.history.append(f"({refusal.code})")
            by_git = action in (operations.update_from_base, operations.commit)
            if refusal.code not in EXPECTED_REFUSALS and not by_git:
                raise
        assert everything(self.folder) == before, f"A refusal changed things: {self.history}"
        return None

    def undoably(self, action, *arguments):
        before, words = everything(self.folder), self.all_words()
        if not (job := self.do(action, *arguments)):
            return None
        self.debts.append((words - self.all_words(), job["result"]["snapshot"]))
        if self.dice.random() < 0.3:
            after = everything(self.folder)
            job = self.project.do(rewinding.undo, job["id"])
            assert everything(self.folder) == before, f"An undo is not whole: {self.history}"
            job = self.project.do(rewinding.undo, job["id"])
            assert everything(self.folder) == after, f"An undo is not whole: {self.history}"
        brought = self.on_disk() - words_in(str(before[0]))
        self.adopted |= brought
        self.replaced |= brought
        self.undoable.append({"id": job["id"], "words": brought})
        return job

    # What must hold, and how it is seen

    def check_panel(self):
        listed = changes.changes_since(str(self.folder), "HEAD", self.project.store).files
        shown = {path for file in listed for path in (file.path, file.old_path) if path}
        assert shown == self.status(), f"The panel disagrees: {self.history}"

    def check_nothing_of_ours(self):
        folder = self.project.folder
        refs = git(folder, "for-each-ref", "--format=%(refname)").split()
        assert all(ref.startswith("refs/heads/") for ref in refs), f"It leaks: {refs}"
        objects = git(folder, "cat-file", "--batch-all-objects", "--batch")
        leaked = words_in(objects) - self.ever_staged - self.replaced
        assert not leaked, f"It leaks: {leaked} {self.history}"

    @property
    def on_branch(self):
        return self.worktree.id, self.worktree.branch

    def status(self):
        asking = ("--no-optional-locks", "status", "-bz", "--no-renames", "--untracked-files")
        return {entry[3:] for entry in git(self.folder, *asking).split("\0")[1:-1]}

    def on_disk(self):
        return words_in(str(contents(self.folder)))

    def staged(self):
        return self.grep("--cached")

    def committed(self, revision="HEAD"):
        return self.grep(revision)

    def grep(self, where):
        return words_in(git(self.folder, "grep", "-h", "-e", "", where))

    def all_words(self):
        return self.on_disk() | self.staged() | self.committed()

    def subjects(self, revisions="HEAD"):
        return set(git(self.folder, "log", "--no-merges", "--format=%s", revisions).split("\n"))
