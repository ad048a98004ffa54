"""The keys of Web Push. A browser takes pushes only from the key that it subscribed with."""

import base64

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.contrib.auth.models import User

from sessions_app.models import UserSettings


def signing_key(user: User) -> ec.EllipticCurvePrivateKey:
    own, _new = UserSettings.objects.get_or_create(user=user)
    return ec.derive_private_key(int(own.push_key, 16), ec.SECP256R1())


def public_key(user: User) -> str:
    point = (
        signing_key(user).public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    )
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def are_usable(p256dh: str, auth: str) -> bool:
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decoded(p256dh))
        return len(decoded(auth)) == 16
    except ValueError:
        return False


def decoded(key: str) -> bytes:
    return base64.urlsafe_b64decode(key + "==")
