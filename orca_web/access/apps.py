from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "orca_web.access"

    def ready(self) -> None:
        from orca_web.access import tokens  # noqa: F401 - for its signal receiver
