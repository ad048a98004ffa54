"""A bare remote on disk, and a colleague who pushes to it."""

from tests.support.repositories import commit, git, write_script


class Remote:
    def __init__(self, repository, name="origin"):
        self.repository, self.name = repository, name
        self.path = repository.with_name(f"{repository.name}-{name}.git")
        self.clone = repository.with_name(f"{repository.name}-{name}-colleague")
        git(repository, "clone", "--bare", repository, self.path)
        git(repository, "remote", "add", name, self.path)
        git(repository, "push", "--set-upstream", name, "main")
        who = ("-c", "user.name=Colleague", "-c", "user.email=colleague@example.com")
        git(repository, "clone", *who, self.path, self.clone)

    def receive(self, files, branch="main"):
        """A commit of the colleague's, on top of the remote's main."""
        git(self.clone, "fetch")
        git(self.clone, "checkout", "--detach", "origin/main")
        made = commit(self.clone, files)
        git(self.clone, "push", "origin", f"HEAD:refs/heads/{branch}")
        return made

    def before_answering(self, shell):
        """Runs at the start of each fetch from the repository."""
        script = write_script(self.path / "answer", f'{shell}\nexec git upload-pack "$@"')
        git(self.repository, "config", f"remote.{self.name}.uploadpack", script)
