from sessions_app.models.agents import AgentProfile, agent_named, all_agents
from sessions_app.models.alerts import Alert, Receiver
from sessions_app.models.approvals import RememberedApproval
from sessions_app.models.attachments import Attachment, AttachmentPart
from sessions_app.models.automations import Automation, AutomationRun
from sessions_app.models.chats import Chat, Conversation, Viewing
from sessions_app.models.jobs import HostJob, job_holding
from sessions_app.models.journal import FullText, Item, Request, Turn
from sessions_app.models.leases import Lease
from sessions_app.models.ledger import Operation
from sessions_app.models.members import Member, Role
from sessions_app.models.messages import Message
from sessions_app.models.preferences import Preference, UserSettings
from sessions_app.models.repositories import Repository, Worktree
from sessions_app.models.shell_commands import ShellCommand
from sessions_app.models.terminals import Terminal
from sessions_app.models.usage import DailyBudget, Spend, Stoppage
from sessions_app.models.workers import Host, Worker, WorkerState
