"""When a refund or a return is the cure for a problem, and when it is an ask of its own."""

import re

# What a buyer demands as the cure for a problem is part of that problem's ask.
REMEDIES = {
    "damage": ("return", "refund"),
    "return": ("refund",),
    "billing": ("refund",),
    "change": ("refund",),
}
# A refund or return that is already under way is a matter of its own.
_UNDER_WAY = re.compile(
    r"\b(?:(?<!money )returned|sent (?:\w+ ){0,3}back|status|still|yet|waiting|promised|where|owed?"
    r"|pending|my refund|not received"
    r"|last (?:week|month)|(?:other|another|previous|earlier) (?:order|return|refund))\b",
    re.IGNORECASE,
)
# So is a return with a reason of its own.
_OWN_REASON = re.compile(
    r"\b(?:size|fit|colou?r|my mind|wrong (?!with)|too (?:big|small|large|tight|long|short)"
    r"|(?:not|\w+n['’]?t|no longer) (?:need|like|suit))",
    re.IGNORECASE,
)
# After a problem, "return it" is its remedy, but "return a shirt" brings up something new.
_OWN_OBJECT = re.compile(
    r"\b(?:return|exchange|send back|refund(?: on| for)?) (?:an?|some|another|my (?:last|other))\b",
    re.IGNORECASE,
)
# Only these changes and payment matters leave money to give back.
_LEAVES_A_DEBT = {
    "change": re.compile(r"cancel|remov|stop|\boff\b|n['’]?t (?:want|need)|longer", re.IGNORECASE),
    "billing": re.compile(
        r"charg|billed|took|taken|paid|debit|deduct|twice|\btwo\b|doubl|duplic|extra|\btoo\b|than"
        r"|wrong|n['’]t|\bnot\b|never|missing|\d",
        re.IGNORECASE,
    ),
}
_ALREADY_RETURNED = re.compile(
    r"\b(?:(?:i|we|i've|have|had|already) (?:returned|(?:sent|posted|shipped) (?:\w+ ){0,3}back)"
    r"|(?:made|did|completed) (?:a|the|my) return)\b",
    re.IGNORECASE,
)


def _stands_alone(remedy: str, text: str) -> bool:
    return bool(_UNDER_WAY.search(text) or (remedy == "return" and _OWN_REASON.search(text)))


def go_together(earlier: tuple[str, str], later: tuple[str, str]) -> bool:
    """Whether one (intent, text) is the cure demanded for the other, or the story behind it."""
    for (problem, told), (remedy, wanted) in (earlier, later), (later, earlier):
        if _was_sent_back(remedy, wanted):
            return problem in ("refund", "billing")
        if remedy in REMEDIES.get(problem, ()) and not _was_sent_back(problem, told):
            debt = _LEAVES_A_DEBT.get(problem)
            owed = not debt or bool(debt.search(told))
            return owed and not _stands_alone(remedy, wanted) and not _OWN_OBJECT.search(later[1])
    return False


def _was_sent_back(intent: str, text: str) -> bool:
    return intent == "return" and bool(_ALREADY_RETURNED.search(text))
