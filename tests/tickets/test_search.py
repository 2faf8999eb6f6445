import html
import re

import pytest
from django.db import connection

from tests.fixtures import make_ask
from tickets import search
from tickets.intake import MAX_TEXT, open_ticket, receive_from_seller
from tickets.models import Message, Ticket
from tickets.models.messages import BLOCK_SIZE
from tickets.replies import add_note
from tickets.search import matching, saying


def found(text, limit=10, **filters):
    return matching(Ticket.objects.filter(**filters), text, limit).ids


@pytest.mark.parametrize(
    "text",
    [
        *("CRACKS", "panel crack", '"side panel"', "bookcase"),
        *("SU-70123", "su 70123", "#70123", "70123", "ZD-17"),
        *("Kim@Example.com", "courier", "warehouse", "größe"),
    ],
)
def test_a_ticket_is_found_as_people_type(staff, text):
    request = "The side panel is cracked. Order SU-70123. Größe M."
    ticket, _ = open_ticket("kim@example.com", request, subject="Bookcase", external_id="ZD-17")
    open_ticket("other@example.com", "Where is my parcel?")
    add_note(ticket.pk, "Rang the courier.", by=staff)
    receive_from_seller(ticket.pk, "It left our warehouse whole.")

    assert found(text) == [ticket.pk]
    assert found(text, state="closed") == []


def test_its_number_or_an_order_that_the_buyer_never_named_finds_it(order):
    ask = make_ask("billing", order)

    assert found("su88421") == found(f"#{ask.ticket_id}") == [ask.ticket_id]


@pytest.mark.parametrize("text", ["the", "'", "a & | ! :*", "-", "%", "9" * 40, "panel lamp"])
def test_odd_searches_find_nothing_and_break_nothing(db, text):
    open_ticket("kim@example.com", "The side panel.")

    assert found(text) == []


def test_the_longest_message_can_be_indexed(db):
    wide = " ".join(f"{chr(0x20000 + n)}.{chr(0x20001 + n)}" for n in range(MAX_TEXT // 4 - 2))

    assert [open_ticket("kim@example.com", f"lamp {wide}")[0].pk] == found("lamp")


@pytest.mark.parametrize("few", [0, 5, 200])
def test_every_block_is_looked_in_once_and_newest_first(db, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    ids = [block * BLOCK_SIZE + edge for block in (1, 26, 27, 91, 99, 100) for edge in (-1, 0)]
    for pk in ids:
        ticket = Ticket.objects.create(pk=pk, request="")
        Message.objects.bulk_create([Message(ticket=ticket, text="lamp") for _ in range(2)])

    for limit in range(1, len(ids) + 2):
        assert found("lamp", limit) == ids[::-1][:limit]


def test_the_index_answers_both_the_words_and_the_block(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
    plan = search.in_blocks(saying("lamp"), [1, 2]).order_by().explain()

    condition = plan.partition("Index Scan on message_words")[2]
    assert "@@" in condition and "&&" in condition


def test_a_search_that_stops_early_says_so_and_offers_the_rest(client, staff, monkeypatch):
    monkeypatch.setattr(search, "FEW", 0)
    monkeypatch.setattr(search, "MOST_HITS", 2)
    for block, owner, text in [
        *((1, "damage", "old lamp"), (50, "damage", "shade")),
        *((99, "triage", "lamp"), (100, "damage", "new lamp")),
    ]:
        ticket = Ticket.objects.create(pk=block * BLOCK_SIZE, request=text, owner_agent=owner)
        Message.objects.create(ticket=ticket, text=text)
    client.force_login(staff)

    quick = client.get("/tickets/?q=lamp&owner=damage").text
    rest = re.search(r'href="(\S+)">Search the older tickets too', quick)[1]
    whole = client.get(f"/tickets/{html.unescape(rest)}").text

    assert f"stopped at #{99 * BLOCK_SIZE}" in quick and "1 so far" in quick
    assert "new lamp" in quick and "old lamp" not in quick
    assert "new lamp" in whole and "old lamp" in whole and "stopped at" not in whole
    rare = client.get("/tickets/?q=old&owner=damage").text
    assert "old lamp" in rare and "stopped at" not in rare
