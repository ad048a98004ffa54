"""Starting a node."""

from review_app.models import Task
from review_app.rules import plan
from review_app.rules.states import NodeMove, Phase
from sessions_app.models import Chat, Item


def start(task: Task, node: plan.Node) -> None:
    plan.move(node, NodeMove.START)
    node["began_at_seq"] = node["began_at_seq"] or beginning_of_work(task.chat)
    task.note("node_started", node["id"])


def start_if_sole(task: Task) -> None:
    """With nothing to choose, the agent need not spend a call on saying so."""
    ready = plan.ready(task.nodes)
    if task.stage == Phase.ACTIVE and len(ready) == 1 and not plan.running(task.nodes):
        start(task, ready[0])


def beginning_of_work(chat: Chat) -> int:
    """That of the turn, since calls that a model makes together reach us in any order."""
    prompt = chat.turn and chat.turn.prompt_id and Item.objects.filter(message=chat.turn.prompt_id)
    return prompt[0].seq if prompt else chat.last_seq + 1
