"""Commands and subagents that run apart from any turn."""

from orca_web.platform.english import _
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import BackgroundTasks, Notice


class Background:
    def __init__(self) -> None:
        self._tasks: dict[str, Json] = {}  # by id
        self._earlier: set[str] = set()  # those that the running turn did not start

    @property
    def has_subagents(self) -> bool:
        return any(task.get("task_type") != "local_bash" for task in self._tasks.values())

    def changed(self, tasks: list[Json]) -> list[Output]:
        # An ambient task is a watcher of Claude's own, which never ends.
        self._tasks = {task["task_id"]: task for task in tasks if not task.get("ambient")}
        return [BackgroundTasks(len(self._tasks))]

    def ended(self, task_id: str, status: str) -> list[Output]:
        if task_id not in self._tasks:  # its tool result tells the story
            return []
        text = _("Background task %(status)s: %(description)s") % {
            "status": status,
            "description": self._tasks[task_id].get("description", ""),
        }
        return [Notice(f"task-{task_id}", text, warning=status == "failed")]

    def turn_ended(self) -> None:
        self._earlier = set(self._tasks)

    def spared_by_stop(self, *, in_turn: bool) -> set[str]:
        """Stopping a turn leaves an earlier turn's server running. Between turns, all end."""
        return set(self._earlier) if in_turn else set()

    def other_than(self, spared: set[str]) -> list[str]:
        return [task_id for task_id in self._tasks if task_id not in spared]
