"""The palette's lists, and where a hit leads."""

import re
from html import unescape

from sessions_app.models import Chat
from sessions_app.providers import events
from sessions_app.web.chat.transcript import MESSAGE_PREVIEW
from sessions_app.web.shell.suggestions import MOST_HITS, MOST_SHOWN
from tests.support import records


def addresses(page, attribute):
    return [unescape(each) for each in re.findall(f'data-{attribute}="([^"]+)"', page)]


def test_a_list_that_is_cut_leads_on_to_the_rest_with_no_gap_or_repeat(client, claim):
    hits, places = MOST_HITS * 2, MOST_SHOWN + 1
    said = (events.TextFinished(str(n), "assistant", "A quagga & co") for n in range(hits))
    records.hear(claim, *said)
    for number in range(places):
        records.make_chat(records.make_worktree(branch=f"quagga-&-co-{number}"))
    waiting, found, pages = ["/suggestions/palette?q=quagga+%26+co"], [], 0
    while waiting:
        page, pages = client.get(waiting.pop()).text, pages + 1
        waiting += addresses(page, "more")
        found += addresses(page, "go")
    assert (len(found), len(set(found)), pages) == (hits + 2 * places, len(found), 4)


def test_a_hit_late_in_a_long_message_opens_with_that_message_whole(client, chat):
    records.begin_turn(records.make_ready(chat), "word " * MESSAGE_PREVIEW + "Quagga!")
    Chat.objects.update(title="Long")
    [hit] = addresses(client.get("/suggestions/palette?q=quag").text, "go")
    assert hit.endswith("&find=Quag")
    assert "Quagga!" in client.get(hit).text
    assert "Quagga!" not in client.get(chat.get_absolute_url()).text
