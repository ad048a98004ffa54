from django.db import models
from django.utils import timezone

from sessions_app.providers.agents import Agent
from sessions_app.providers.registry import PRESETS, PROTOCOLS, preset_or_stand_in


class AgentProfile(models.Model):
    """An agent that the user has added, or their changes to the preset of the same name."""

    name = models.SlugField(primary_key=True, max_length=64, allow_unicode=True)
    label = models.TextField()
    protocol = models.CharField(max_length=16)
    command = models.TextField(blank=True)
    arguments = models.JSONField(default=list)
    environment = models.JSONField(default=dict, help_text="Its values are never shown.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.label

    @property
    def agent(self) -> Agent:
        preset = PRESETS.get(self.name)
        return Agent(
            self.name,
            self.label,
            PROTOCOLS[self.protocol],
            self.command,
            tuple(self.arguments),
            tuple(sorted(self.environment.items())),
            preset.how_to_install if preset and preset.command == self.command else "",
        )


def all_agents() -> dict[str, Agent]:
    return PRESETS | {each.name: each.agent for each in AgentProfile.objects.order_by("created_at")}


def agent_named(name: str) -> Agent:
    profile = AgentProfile.objects.filter(name=name).first()
    return profile.agent if profile else preset_or_stand_in(name)
