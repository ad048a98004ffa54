import pytest
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.testing import WebsocketCommunicator

from orca_web.access.sockets import signed_in

pytestmark = pytest.mark.django_db(transaction=True)


class Greeter(AsyncWebsocketConsumer):
    async def connect(self):
        await self.accept()
        await self.send(self.scope["user"].username)


@pytest.fixture(autouse=True)
def no_channel_layer(settings):
    settings.CHANNEL_LAYERS = {}


@pytest.fixture
def cookie(owner, settings):
    return f"{settings.SESSION_COOKIE_NAME}={owner.session.session_key}"


async def greeting(**headers):
    """The signed-in user's name, or None if the handshake is refused."""
    pairs = [(name.encode(), value.encode()) for name, value in headers.items() if value]
    socket = WebsocketCommunicator(signed_in(Greeter.as_asgi()), "/ws", pairs)
    connected, _ = await socket.connect(timeout=10)
    name = await socket.receive_from(timeout=10) if connected else None
    await socket.disconnect(timeout=10)
    return name


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
async def test_our_page_connects_as_its_user(cookie, host):
    assert await greeting(cookie=cookie, host=host, origin=f"http://{host}") == "owner"


async def test_a_visitor_is_refused():
    assert await greeting(host="localhost:8000", origin="http://localhost:8000") is None


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("localhost:8000", "http://localhost:3000"),
        ("localhost:8000", "http://localhost"),
        ("localhost:8000", "https://localhost:8000"),
        ("localhost:8000", "null"),
        ("localhost:8000", ""),
        ("example.com:8000", "http://example.com:8000"),
        ("", "http://"),
    ],
)
async def test_another_origin_or_host_is_refused(cookie, host, origin):
    assert await greeting(cookie=cookie, host=host, origin=origin) is None


@pytest.mark.parametrize("host", ["orca.example.com", "127.0.0.1:8000"])
async def test_behind_a_tls_proxy_only_the_public_url_connects(cookie, configure, settings, host):
    configure(public_url="https://orca.example.com")
    settings.ALLOWED_HOSTS = ["orca.example.com", "127.0.0.1"]
    assert await greeting(cookie=cookie, host=host, origin="https://orca.example.com") == "owner"
    assert await greeting(cookie=cookie, host=host, origin="http://orca.example.com") is None
