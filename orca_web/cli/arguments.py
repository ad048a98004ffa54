"""The command line's grammar."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from orca_web.platform.version import __version__

DEFAULT_PORT = 7420
FLAG_SETTINGS = {"data_dir": "ORCA_DATA_DIR", "host": "ORCA_BIND_HOST", "capacity": "ORCA_CAPACITY"}


def parse_arguments(words: Sequence[str]) -> Namespace:
    if words and words[0] == "manage":
        # Django reads the rest, --help included.
        return Namespace(command="manage", words=words[1:])
    return _parser().parse_args(words)


def _parser() -> ArgumentParser:
    data = ArgumentParser(add_help=False)
    data.add_argument("--data-dir", metavar="D", help="the folder for the database and secrets")
    address = ArgumentParser(add_help=False)
    address.add_argument("--host", metavar="H", help="the address to bind (default: 127.0.0.1)")
    address.add_argument(
        "--port",
        metavar="N",
        type=_port,
        default=DEFAULT_PORT,
        help="the port to bind; 0 picks a free one (default: %(default)s)",
    )

    parser = ArgumentParser(
        prog="orca-web", description="Run many coding agents at once, each in its own git worktree."
    )
    parser.add_argument("--version", action="version", version=f"orca-web {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: ArgumentParser) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, parents=list(shared))

    serve = command("serve", "start everything and print the sign-in link", address, data)
    serve.add_argument("path", metavar="PATH", nargs="?", help="a repository to add")
    serve.add_argument("--no-browser", action="store_true", help="do not open the link")

    web = command("web", "run only the web process", address, data)
    web.add_argument("--supervised-socket", type=int, help=SUPPRESS)

    worker = command("worker", "run only a worker", data)
    worker.add_argument("--capacity", metavar="N", help="chats at once (default: no limit)")
    worker.add_argument("--supervised", action="store_true", help=SUPPRESS)
    worker.add_argument("--prepare", action="store_true", help=SUPPRESS)

    client = ArgumentParser(add_help=False, parents=[data])
    client.add_argument("--json", action="store_true", help="print one JSON value")
    of_chat = ArgumentParser(add_help=False, parents=[client])
    of_chat.add_argument("chat", metavar="CHAT", help="its id, the start of that, or its address")
    text = ArgumentParser(add_help=False)
    text.add_argument(
        "text", metavar="TEXT", nargs="+", help="the message, or - for standard input"
    )
    waiting = ArgumentParser(add_help=False)
    waiting.add_argument("--timeout", metavar="S", type=_seconds, help="give up after S seconds")

    ask = command("ask", "start a chat in this folder and print the answer", client, text, waiting)
    where = ask.add_mutually_exclusive_group()
    where.add_argument("--worktree", metavar="NAME", help="work there, making it if need be")
    where.add_argument("--new", action="store_true", help="in a new worktree, named from the text")
    ask.add_argument("--base", metavar="B", help="what a new worktree starts from")
    ask.add_argument(
        "--when-done",
        choices=("nothing", "check", "review", "land"),
        help="what follows in a new worktree if the agent finishes with changes (default: check)",
    )
    ask.add_argument("--no-wait", action="store_true", help="print the chat's address, and return")
    ask.add_argument("--agent", metavar="A", help="default: that of the latest chat")
    ask.add_argument("--model", metavar="M")
    modes = ("sandbox", "ask", "edits", "plan", "full")
    ask.add_argument("--mode", choices=modes, help="default: ask")
    listing = command("ls", "list the chats, most recently active first", client)
    listing.add_argument("--all", action="store_true", help="archived ones too")
    send = command("send", "send a message to a chat", of_chat, text, waiting)
    send.add_argument("--wait", action="store_true", help="and print the answer")
    stop = command("stop", "stop a chat's turn", of_chat)
    stop.add_argument("--force", action="store_true", help="end its agent's process at once")
    command("wait", "wait for a chat's last message to be answered", of_chat, waiting)
    land = command("land", "land branches on their base, once its check passes", client, waiting)
    land.add_argument("worktrees", metavar="BRANCH", nargs="*", help="default: this folder's")
    land.add_argument("--commit", action="store_true", help="first commit what is uncommitted")
    land.add_argument("--squash", action="store_true", help="land each as one commit")
    land.add_argument("-m", "--message", metavar="M", help="of that commit (default: drafted)")
    land.add_argument("--despite-review", action="store_true", help="a failed or outdated one")
    land.add_argument("--despite-check", action="store_true", help="do not run the check")
    land.add_argument("--no-wait", action="store_true", help="return once they are queued")
    race = command(
        "race", "give one objective to several agents, and rank them", client, text, waiting
    )
    race.add_argument(
        "--agent",
        dest="agents",
        metavar="A[:MODEL]",
        action="append",
        required=True,
        help="once for each entrant",
    )
    race.add_argument("--base", metavar="B", help="what their worktrees start from")
    race.add_argument("--mode", choices=modes, help="default: sandbox, or ask where there is none")
    race.add_argument("--approve-plans", action="store_true", help="of a /task, once reviewed")
    race.add_argument(
        "--patience", metavar="S", type=int, help="for a silent entrant, once another has passed"
    )
    race.add_argument("--time-limit", metavar="S", type=int, help="after which one is stopped")
    race.add_argument("--no-wait", action="store_true", help="print the race's address, and return")

    _add_pr_actions(command("pr", "open, follow and merge a pull request on GitHub"), client)

    drain = command("drain", "let this host's workers finish their turns and stop", data, waiting)
    drain.add_argument("--pid", metavar="N", type=int, help="only the worker with this process id")
    backup = command("backup", "copy the database to a file, even while Orca runs", data)
    backup.add_argument("file", metavar="FILE")
    restore = command("restore", "fill an empty database from a backup", data)
    restore.add_argument("file", metavar="FILE")

    command("doctor", "check git, Redis, the database and each agent", data)
    command("login", "run an agent's own sign-in", data).add_argument("agent", metavar="AGENT")
    command("manage", "run one of Django's commands")
    return parser


def _add_pr_actions(pr: ArgumentParser, client: ArgumentParser) -> None:
    actions = pr.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> ArgumentParser:
        parser = actions.add_parser(name, help=summary, description=summary, parents=[client])
        parser.add_argument("worktree", metavar="BRANCH", nargs="?", help="default: this folder's")
        return parser

    opening = action("open", "push the branch, and open a pull request for it")
    opening.add_argument("--title", metavar="T", help="default: drafted")
    opening.add_argument("--body", metavar="B", help="default: drafted")
    opening.add_argument("--draft", action="store_true", help="open it as a draft")
    opening.add_argument("--commit", action="store_true", help="first commit what is uncommitted")
    opening.add_argument("--automatic", action="store_true", help="send feedback to the agent")
    link = action("link", "link one that was opened elsewhere")
    link.add_argument("--number", metavar="N", help="default: the one from this branch")
    action("show", "print its state, checks and reviews")
    action("refresh", "ask GitHub now, and then show it")
    action("send", "send its failed checks and new comments to the agent")
    action("ready", "mark a draft as ready for review")
    merge = action("merge", "merge it on GitHub")
    merge.add_argument("--head", metavar="COMMIT", required=True, help="the one that you have seen")
    merge.add_argument("--method", choices=("squash", "merge", "rebase"))
    merge.add_argument("--despite-checks", action="store_true", help="failed or unfinished ones")


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise ArgumentTypeError("must be a number of seconds")
    return float(text)
