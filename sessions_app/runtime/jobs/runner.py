"""Running one host job, on a thread of its own.

The job is done when its handler returns, and fails with whatever that raises. A handler whose
result must be stored together with the job's end calls `jobs.finish` itself.
"""

import logging
from contextlib import closing
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import connection
from django.utils.module_loading import import_string

from orca_web.platform.english import _
from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import begin_try
from sessions_app.git.command import on_behalf_of
from sessions_app.git.errors import GitError
from sessions_app.providers.agents import AgentMissing
from sessions_app.providers.contract import NoSuchPrompt
from sessions_app.queries.problems import require_present
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs import removal
from sessions_app.runtime.jobs.work import Interrupted, Work
from sessions_app.runtime.sandbox.detours import guarding_git
from sessions_app.runtime.sandbox.git import in_step

logger = logging.getLogger(__name__)


def run_job(context: Context, job_id: UUID) -> None:
    with closing(connection), on_behalf_of(job_id.hex):
        try:
            job = begin_try(job_id, context.worker_id)
            if job and (failure := _attempt(Work(context, job))):
                code, cause = failure
                jobs.fail(job, code, context.redact(cause))
        except Interrupted:
            pass  # the next worker takes it up
        except DATABASE_OUTAGES as error:
            logger.warning("The database refused a job's write; trying again: %s", error)
            context.stopping.wait(1)


def _attempt(work: Work) -> tuple[str, str] | None:
    job, kind = work.job, work.job.traits
    try:
        if job.tries > 1 and not kind.resumable:
            removal.put_back_after_setup(work)
            if job.kind == job_kinds.SETUP:  # its cause is shown under the messages that waited
                return "interrupted", _("Orca stopped before the setup command had finished.")
            return "interrupted", _(
                "Orca stopped while this was running. It may have been done in part."
            )
        if job.worktree and kind.needs_folder:
            require_present(job.worktree)
        guarded = guarding_git(work.context, job.worktree_id, job.arguments.get("repository"))
        with in_step(work.context, job.worktree), guarded:
            import_string(kind.handler)(work)
        if job.state == HostJobState.RUNNING:
            jobs.finish(job)
    except (GitError, Refusal) as error:
        return error.code, error.message
    except ObjectDoesNotExist as error:
        logger.warning("A %s job has lost what it was for: %s", job.kind, error)
        return "not_found", _("What this was about has just been deleted.")
    except NoSuchPrompt:
        return "conversation_lost", _("The agent's own record of that conversation is gone.")
    except (OSError, AgentMissing) as error:
        return "file_error", str(error)
    except (Interrupted, *DATABASE_OUTAGES):
        raise
    except Exception as error:
        logger.exception("A %s job met a fault in Orca.", job.kind)
        return "fault", _("Orca met a fault of its own (%(type)s).") % {
            "type": type(error).__name__
        }
    return None
