"""Who may see a preview.

A preview's origin gets none of Orca's cookies. So Orca sends a signed-in operator there with a
*ticket*, which is exchanged for a cookie, the *pass*. Both are signed for one preview, and stand
for the session without holding its key. They are worth nothing once that session or the role ends.
"""

from dataclasses import asdict, dataclass
from functools import lru_cache
from uuid import UUID

from django.contrib.sessions.models import Session
from django.core import signing
from django.utils import timezone
from django.utils.crypto import salted_hmac

from sessions_app.access import Access
from sessions_app.models import Role, Worktree
from sessions_app.queries.previews import Preview

TICKET_SECONDS = 60

# In the panel, a preview is a frame of another site, where only a partitioned cookie is kept.
# That must be Secure, which not every browser accepts from http://*.localhost, so there are two.
FRAME_COOKIE, PLAIN_COOKIE = "__Host-orca_preview", "orca_preview"
IN_ANY_FRAME = "Secure; SameSite=None; Partitioned"


@dataclass(frozen=True)
class Pass:
    session: str  # a digest of its key
    shell: str  # the origin of Orca's page, which alone may frame the preview
    origin: str  # the preview's
    language: str = "en"  # of that page

    def ticket(self, preview: Preview) -> str:
        return signing.dumps(asdict(self), salt=f"preview ticket {preview.label}")

    def cookies(self, preview: Preview) -> list[str]:
        value = signing.dumps(asdict(self), salt=f"preview pass {preview.label}")
        made = [f"{FRAME_COOKIE}={value}; Path=/; HttpOnly; {IN_ANY_FRAME}"]
        if self.origin.startswith("http:"):
            made.append(f"{PLAIN_COOKIE}={value}; Path=/; HttpOnly; SameSite=Lax")
        return made


def from_ticket(preview: Preview, ticket: str) -> Pass | None:
    return _verified(ticket, f"preview ticket {preview.label}", TICKET_SECONDS)


def from_cookies(preview: Preview, cookies: dict[str, str]) -> Pass | None:
    value = cookies.get(FRAME_COOKIE) or cookies.get(PLAIN_COOKIE, "")
    return _verified(value, f"preview pass {preview.label}", None)


def operated_host(held: Pass, preview: Preview) -> UUID | None:
    """The preview's host, if the pass's session is still that of an operator.

    A page may make hundreds of requests, and whole rows would slow each of them.
    """
    try:
        access = Access.of_session(_session_key(held.session))
    except LookupError:
        return None
    worktrees = access.limit(Worktree.objects.listed(), "repository", Role.OPERATE)
    hosts = worktrees.filter(id=preview.worktree_id).values_list("repository__host", flat=True)
    return next(iter(hosts.order_by()), None)


def digest_of(session_key: str) -> str:
    return salted_hmac("preview session", session_key, algorithm="sha256").hexdigest()


@lru_cache(256)
def _session_key(digest: str) -> str:
    keys = Session.objects.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True)
    return {digest_of(key): key for key in keys}[digest]


def _verified(signed: str, salt: str, max_age: int | None) -> Pass | None:
    try:
        return Pass(**signing.loads(signed, salt=salt, max_age=max_age))
    except signing.BadSignature:
        return None
