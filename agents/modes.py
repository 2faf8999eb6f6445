"""The switch between live, draft and paused, and the record that says when to go live."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import User
from accounts.people import require_supervisor
from agents.roster import ROSTERS
from approvals.models import Approval, Decision
from approvals.models.approvals import DECIDED_DRAFT
from shop.details import locked_shop
from shop.models import Mode, ShopEvent
from shop.models.shop import STRICTEST_FIRST
from tickets.models import Ticket

MODE_CHANGED = "mode.changed"
ROSTER_CHANGED = "roster.changed"
LATEST_DRAFTS = 200


def set_mode(mode: str, *, by: User, agent: str = "") -> None:
    """For one agent, or for everything. A draft that already waits still needs its approval."""
    require_supervisor(by, "change the mode")
    if mode not in Mode.values:
        raise Refused("Choose live, draft or paused.")
    if agent and not any(roster.named(agent) for roster in ROSTERS.values()):
        raise Refused("There is no such agent.")
    with transaction.atomic():
        shop = locked_shop()
        before = shop.agent_modes.get(agent, Mode.LIVE) if agent else shop.mode
        if before == mode:
            return
        if agent:
            shop.agent_modes[agent] = mode
        else:
            shop.mode = mode
        shop.save(update_fields=["mode", "agent_modes"])
        what = f"the {agent} agent" if agent else "everything"
        ShopEvent.objects.create(
            kind=MODE_CHANGED,
            actor=by.email,
            text=f"Switched {what} from {before} to {mode}.",
            data={"agent": agent, "before": before, "after": mode},
        )
        if before == Mode.PAUSED:
            # The sweeper sends the wake-ups, at a pace that the broker can take.
            now = timezone.now()
            Ticket.objects.filter(due_at__gt=now).update(due_at=now)


def set_roster(roster: str, *, by: User) -> None:
    """For new tickets. One in flight keeps the roster that it began with."""
    require_supervisor(by, "choose the roster")
    if roster not in ROSTERS:
        raise Refused(f"Choose {' or '.join(ROSTERS)}.")
    with transaction.atomic():
        shop = locked_shop()
        before, shop.roster = shop.roster, roster
        if before == roster:
            return
        # An agent that comes in is held back as far as any whose asks it takes over.
        for agent in ROSTERS[roster].agents:
            homes = (ROSTERS[before].home_of(intent) for intent in agent.intents)
            names = {agent.name, *(home.name for home in homes if home)}
            held = [shop.agent_modes[name] for name in names if name in shop.agent_modes]
            if held and not ROSTERS[before].named(agent.name):
                shop.agent_modes[agent.name] = min(held, key=STRICTEST_FIRST.index)
        shop.save(update_fields=["roster", "agent_modes"])
        ShopEvent.objects.create(
            kind=ROSTER_CHANGED,
            actor=by.email,
            text=f"Switched the roster from {before} to {roster}.",
            data={"before": before, "after": roster},
        )


@dataclass
class Drafts:
    decided: int = 0
    unedited: int = 0  # Approved with no change.


def draft_records(agents: list[str]) -> dict[str, Drafts]:
    """What people made of each agent's latest replies and actions."""
    as_written = Decision.objects.filter(approval=OuterRef("pk"), choice="approve", edited=False)
    drafts = Approval.objects.filter(DECIDED_DRAFT).order_by("-pk")
    rows = drafts.values_list("proposed_by", Exists(as_written))
    first, *rest = (rows.filter(proposed_by=agent)[:LATEST_DRAFTS] for agent in agents)
    records = {agent: Drafts() for agent in agents}
    for agent, unedited in first.union(*rest, all=True):
        records[agent].decided += 1
        records[agent].unedited += unedited
    return records
