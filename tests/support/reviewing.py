"""A running product in which Codex reviews."""

from tests.support.providers.agents import CODEX
from tests.support.repositories import make_repository


def use_repository(site, name, files, **settings):
    """The site's new chats are in this repository from now on."""
    api, folder = site.product.api, site.product.folder
    api.patch(
        "/agents/codex", json=CODEX.profile(folder / "codex", site.model.url)
    ).raise_for_status()
    site.repository = make_repository(folder / name, files)
    site.repository_id = site.post("/repos", path=str(site.repository))["id"]
    change_settings(site, reviewer_model="codex", **settings)


def change_settings(site, **overrides):
    route = f"/repos/{site.repository_id}/review-settings"
    site.product.api.patch(route, json={"overrides": overrides}).raise_for_status()


def set_check_command(site, command):
    route = f"/repos/{site.repository_id}"
    site.product.api.patch(route, json={"check_command": command}).raise_for_status()


def reviews_of(site, chat):
    listed = site.get(f"/chats/{chat}/review-jobs")["jobs"]
    return [site.get(f"/review-jobs/{review['id']}") for review in listed]
