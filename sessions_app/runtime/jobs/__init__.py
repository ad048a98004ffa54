"""Doing a worktree's jobs, each on a thread of its own. A handler ends by finishing its job."""

import logging
from collections.abc import Callable
from contextlib import closing
from uuid import UUID

from django.db import connection
from django.utils.translation import gettext as _

from orca_web.outages import DATABASE_OUTAGES
from sessions_app.actions import jobs
from sessions_app.actions.problems import require_present
from sessions_app.git.command import GitError
from sessions_app.providers.agents import AgentMissing
from sessions_app.providers.contract import NoSuchPrompt
from sessions_app.rules.jobs import RESUMABLE, JobKind
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs import history, removal, setup, shipping
from sessions_app.runtime.jobs.work import Interrupted, Work

logger = logging.getLogger(__name__)

HANDLERS: dict[JobKind, Callable[[Work], None]] = {
    JobKind.SETUP: setup.set_up,
    JobKind.COMMIT: shipping.commit,
    JobKind.DISCARD: history.discard,
    JobKind.RESTORE: history.restore,
    JobKind.UPDATE: shipping.update,
    JobKind.MERGE: shipping.merge,
    JobKind.PUSH: shipping.push,
    JobKind.PULL_REQUEST: shipping.open_pull_request,
    JobKind.REMOVE: removal.remove,
    JobKind.RECREATE: removal.recreate,
    JobKind.REWIND: history.rewind,
    JobKind.FORK: history.fork,
    JobKind.IMPORT: history.import_conversation,
}


def run_job(context: Context, job_id: UUID) -> None:
    with closing(connection):
        try:
            job = jobs.begin_try(job_id, context.worker_id)
            if job and (failure := _attempt(Work(context, job))):
                code, cause = failure
                jobs.fail(job, code, context.redact(cause))
        except Interrupted:
            pass  # the next worker takes it up
        except DATABASE_OUTAGES as error:
            logger.warning("The database refused a job's write; trying again: %s", error)
            context.stopping.wait(1)


def _attempt(work: Work) -> tuple[str, str] | None:
    kind = JobKind(work.job.kind)
    try:
        if work.job.tries > 1 and kind not in RESUMABLE:
            removal.put_back_after_setup(work)
            return "interrupted", _(
                "Orca stopped while this was running. It may have been done in part."
            )
        if kind not in (JobKind.REMOVE, JobKind.RECREATE):
            require_present(work.worktree)
        HANDLERS[kind](work)
    except (GitError, Refusal) as error:
        return error.code, error.message
    except NoSuchPrompt:
        return "conversation_lost", _("The agent's own record of that conversation is gone.")
    except (OSError, AgentMissing) as error:
        return "file_error", str(error)
    except (Interrupted, *DATABASE_OUTAGES):
        raise
    except Exception as error:
        logger.exception("A %s job met a fault in Orca.", kind)
        return "fault", _("Orca met a fault of its own (%(type)s).") % {
            "type": type(error).__name__
        }
    return None
