"""Where cases come from: our own files, a shop's files, and tickets saved from the review page."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from django.db import transaction

from accounts.errors import Refused
from accounts.models import User
from accounts.people import require_reviewer
from audit.evaluation.format import MAX_FILE, Case, CaseFile, build, parse
from audit.evaluation.transcribing import policy_in_force, transcribe
from audit.models import SavedCase
from shop.models import ShopEvent
from shop.models.orders import ERASED_DOMAIN
from shop.tables import encoding_of
from tickets.models import Ticket

SHIPPED = Path(__file__).parent / "shipped"


@cache
def example_shop() -> CaseFile:
    return parse((SHIPPED / "shop.toml").read_text(encoding="utf-8"))


def cases_in(text: str) -> list[Case]:
    file, shared = parse(text), example_shop()
    policy = shared.clause if file.clause is None else file.clause
    if file.own_policy:
        policy = policy_in_force()
    orders = shared.order | file.order
    return [build(name, script, orders, policy or {}) for name, script in file.case.items()]


def text_of(file: Path) -> str:
    with file.open("rb") as stream:
        encoding = encoding_of(stream)
    with file.open(encoding=encoding) as text:
        return text.read(MAX_FILE + 1).removeprefix("\ufeff")


def from_files(paths: Iterable[Path]) -> Iterator[Case]:
    """A folder stands for the .toml files in it."""
    for path in paths:
        for file in sorted(path.glob("*.toml")) if path.is_dir() else [path]:
            try:
                yield from cases_in(text_of(file))
            except OSError as error:
                raise Refused(f"Cannot read {file}: {error.strerror}.") from None
            except UnicodeDecodeError:
                raise Refused(f"{file} is not text. Save it as UTF-8.") from None
            except Refused as problem:
                raise Refused(f"{file}: {problem}") from None


def from_tickets() -> Iterator[Case]:
    for saved in SavedCase.objects.order_by("pk"):
        try:
            yield from cases_in(saved.text)
        except Refused as problem:
            raise Refused(f"Correct {saved} at {saved.get_absolute_url()}. {problem}") from None


def load(paths: Iterable[Path] = ()) -> list[Case]:
    """The cases in those files, or else ours and the saved ones."""
    cases = list(from_files(paths)) if paths else [*from_files([SHIPPED]), *from_tickets()]
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise Refused(f"Two cases are called {name}.")
    return cases


def save_from_ticket(ticket: Ticket, *, by: User, text: str | None = None) -> SavedCase:
    """With no `text`, the ticket as it went, plus any money that the audit found unpaid."""
    require_reviewer(by, "change evaluation cases")
    text = transcribe(ticket) if text is None else text.replace("\r\n", "\n")
    # The name is in results, which outlive erasure, so it must say nothing about the buyer.
    if [case.name for case in cases_in(text)] != [f"ticket-{ticket.pk}"]:
        raise Refused(f"It must hold one case, [case.ticket-{ticket.pk}].")
    with transaction.atomic():
        # A form that was opened before an erasure must not bring the words back.
        now = Ticket.objects.select_for_update(no_key=True).get(pk=ticket.pk)
        if now.email.endswith(f"@{ERASED_DOMAIN}"):
            raise Refused("This buyer's data has been erased.")
        saved, _ = SavedCase.objects.update_or_create(
            ticket=ticket, defaults={"text": text, "saved_by": by}
        )
        note("case.saved", f"Saved {ticket} as an evaluation case.", by)
    return saved


def forget_ticket(ticket: Ticket, *, by: User) -> None:
    require_reviewer(by, "change evaluation cases")
    if SavedCase.objects.filter(ticket=ticket).delete()[0]:
        note("case.removed", f"Removed the evaluation case of {ticket}.", by)


def note(kind: str, text: str, by: User) -> None:
    ShopEvent.objects.create(kind=kind, actor=by.email, text=text)
