"""An automation from its form to its cost, in the real product."""

from datetime import UTC, datetime
from itertools import count

from playwright.sync_api import expect

from tests.benchmarks.seeding import database_of
from tests.browser.shell.test_everywhere import serious_faults
from tests.support.model_api.model_script import Text
from tests.support.providers.agents import CLAUDE


def be_a_day_late(site):
    """Puts the next run back by a day, as a worker finds it after a day switched off."""
    with database_of(site.product) as database, database:
        database.executescript("""
            BEGIN IMMEDIATE;
            UPDATE sessions_app_automation SET next_run_at = datetime(next_run_at, '-1 day');
            UPDATE sessions_app_hostjob SET
                run_after = datetime(run_after, '-1 day'),
                arguments = json_set(
                    arguments, '$.due_at', datetime(run_after, '-1 day') || '+00:00'
                )
            WHERE kind = 'run_automation';
        """)


def test_a_missed_run_starts_by_itself_and_stops_at_its_budget(site, open_shell):
    numbers = count()
    site.model.script = lambda request: CLAUDE.plan_step(f"Step {next(numbers)}")
    shell = open_shell(timezone_id="Asia/Tokyo")
    page, form = shell.page, shell.dialog
    page.get_by_role("link", name="Automations").click()
    shell.button("New automation…").click()
    expect(form.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    form.get_by_label("What should be done?").fill("Sweep the shop")
    form.get_by_label("Schedule").fill("0 25 * * *")
    expect(form.get_by_role("status")).to_contain_text("hour cannot be “25”")
    form.get_by_label("Schedule").fill(f"{(datetime.now(UTC).minute + 30) % 60} * * * *")
    form.get_by_label("Budget in tokens").fill("lots")
    page.set_viewport_size({"width": 1440, "height": 500})
    shell.button("Save").click()
    expect(form).to_contain_text("such as 500k")
    expect(page.locator(".htmx-settling")).to_have_count(0)
    expect(form.get_by_text("such as 500k")).to_be_in_viewport()
    page.set_viewport_size({"width": 1440, "height": 900})
    form.get_by_label("Budget in tokens").fill("0.3k")
    shell.button("Save").click()
    card = page.get_by_role("region", name="Sweep the shop")
    expect(card).to_contain_text("up to 300 tokens a run")

    be_a_day_late(site)
    expect(card).to_contain_text("This run's budget of 300 tokens is spent.")
    expect(card.get_by_role("listitem")).to_contain_text("in place of 24 that were missed")
    assert serious_faults(shell) == []
    shell.button("Pause").click()
    expect(card).to_contain_text("Paused")
    card.get_by_role("link", name="Stopped").click()
    shell.wait_for_status("error")
    site.model.script = lambda request: Text("Swept.")
    shell.button("Allow as much again").click()
    shell.wait_for_answer("Swept.")

    page.get_by_role("link", name="Usage").click()
    expect(page.locator("#total-turns dd")).to_have_text("2")
    for press, amount in (("Set…", "5"), ("Change…", "7.50")):
        shell.button(press).click()
        form.get_by_label("Budget in dollars").fill(amount)
        shell.button("Save").click()
        expect(page.locator("#daily-budget")).to_contain_text(f"pause at ${amount} a day")
    assert serious_faults(shell) == []

    page.get_by_role("link", name="Automations").click()
    for press in ("Edit…", "Delete…", "Delete"):
        shell.button(press).click()
    expect(card).to_be_hidden()
