"""What Qwen Code needs in order to have our tools, and for a reviewer no others."""

from sessions_app.providers.contract import Launch
from sessions_app.providers.our_tools import SERVER

# Or else its first turn may begin without them. Other agents ignore this.
WAIT_FOR_TOOLS = {"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"}
NOT_FOR_REVIEWERS = (
    "read_file,agent,skill,ask_user_question,enter_plan_mode,exit_plan_mode,get_goal,update_goal,"
    "list_agents,tool_search,tool_call,enter_worktree,exit_worktree,record_artifact,"
    "report_findings,send_message,task_stop"
)


def confining_arguments(launch: Launch) -> list[str]:
    is_qwen = launch.program.name == "qwen" or any("qwen-code" in w for w in launch.command)
    if not (is_qwen and launch.confined_with):
        return []
    return [
        "--core-tools=read_file",  # an empty list would mean all
        f"--exclude-tools={NOT_FOR_REVIEWERS}",
        f"--allowed-mcp-server-names={SERVER}",
    ]
