"""Messages that are settled by their wording alone, whichever engine reads the rest."""

import re
from dataclasses import replace

from agents.reading import framing, mentions
from agents.reading.topics import names_any_topic
from agents.reading.types import Reading

_PERSON = r"""(?:human|person|manager|supervisor|representative|rep|operator|someone|somebody
                |agent|staff|people)"""
_REASONS = {
    "The message mentions a safety matter.": r"""
        (?:caught|catch\w*|start\w*\ a|caus\w*\ a)\ fire | on\ fire(?!\ (?:tv|stick|tablet|pit))
        | fire\ (?:risk|hazard) | flames | explod\w+ | blew\ up | spark(?:s|ed|ing) | electrocut\w+
        | electric(?:al)?\ shock | (?:gave|got|gives)\ (?:\w+\ )?a\ shock
        | (?:started|began|is|was)\ smoking | smoke\ (?:came|coming|started|pour\w+)
        | burning\ smell | smell\w*\ (?:\w+\ )?(?:burning|gas) | gas\ leak
        | injur\w+ | hospitali[sz]ed | emergency\ room | (?:needed|got)\ stitches
        | (?:went|go|taken|rushed|ended\ up)\ (?:to|in)\ (?:the\ )?(?:hospital|a&e|er)
        | (?:cut|burn(?:ed|t)|hurt|sliced|scalded)\ (?:myself|h(?:im|er)self|(?:my|his|her)
          \ (?:hand|finger|thumb|arm|foot|leg|face|skin|lip|mouth|son|daughter|child|baby|kid)s?)
        | (?:was|am|started)\ bleeding | chok(?:ed|ing) | allergic\ reaction | a\ rash(?!\ guard)
        | poison(?:ed|ing) | made\ (?:\w+\ ){1,2}(?:sick|ill) | unsafe | dangerous | hazard\w*
        | safety\ (?:issue|risk|concern|recall) | product\ recall | been\ recalled
        | (?:swollen|bulging)\ battery | battery\ (?:\w+\ ){0,2}(?:swollen|swelling|bulging)
        | suicid\w+ | kill\ myself
    """,
    "The message mentions a legal matter.": r"""
        lawyers? | attorneys? | solicitors? | lawsuit | (?:will|ll|gonna|going\ to)\ sue
        | sue\ (?:you|your) | suing | legal\ (?:action|advice|proceedings|steps|notice|team|rights)
        | small\ claims | to\ court | trading\ standards | ombudsman | better\ business\ bureau
        | bbb | ftc | consumer\ (?:protection|rights) | police | charge-?backs? | fraud\w*
        | identity\ theft | gdpr | ccpa
        | disput\w+\ (?:\w+\ ){1,3}with\ (?:my|the)\ (?:bank|card|credit)
        | (?:delete|erase)\ (?:all\ )?(?:of\ )?my\ (?:personal\ )?(?:data|information)
    """,
    "The buyer asks for a person.": rf"""
        (?:speak|talk|chat)\ (?:to|with)\ (?:(?:an?|the|your|some|real|live|actual)\ ){{0,3}}
          {_PERSON}
        | (?:real|live|actual)\ (?:human|person|agent) | human\ (?:being|agent|please|pls)
        | (?:want|need|get\ me|give\ me|demand|prefer)\ (?:an?|the|your)
          \ (?:human|person|manager|supervisor|representative|agent|operator)
        | (?:transfer|connect|put|pass)\ me\ (?:through\ )?(?:to|with) | escalate\ (?:this|it|my)
        | (?:please|someone|somebody|you)\ (?:to\ )?(?:call|phone|ring)\ me
        | call\ me\ (?:back|on|at) | (?:not|no)\ (?:an?\ |more\ )?(?:bot|robot)s?(?!\ vac)
        | ^(?:human|agent|representative|operator|manager)(?=\W*(?:please\W*)?$)
    """,
}
_PATTERNS = {
    reason: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE | re.VERBOSE)
    for reason, pattern in _REASONS.items()
}

_VAGUE_WORDS = """
    help please pls plz i i'm im need needed want would like some a an have got having question
    questions query enquiry inquiry problem problems issue issues with about regarding my the order
    can could you u me anyone anybody someone there urgent asap assistance support fix this
    it quick hoping was wondering if to ask how today doing test sort out something
"""
_VAGUE = frozenset(_VAGUE_WORDS.split())
_ORDER_WORDS = frozenset(
    {"it", "it's", "is", "was", "my", "the", "this", "that's", "order", "number", "no", "id", "ref"}
)
_ANSWER = re.compile(
    r"(?:y(?:es|eah|ep|up)|no(?:pe)?|nah|sure|correct|ok(?:ay)?|both|neither|go ahead)\b",
    re.IGNORECASE,
)
_GRATEFUL = re.compile(r"\b(?:thank|thx|cheers|appreciate|grateful|perfect|great)", re.IGNORECASE)
_RESERVATION = re.compile(
    r"\?|\b(?:but|however|still|although|though|except|yet|never|for nothing"
    r"|not(?! a problem| to worry))\b",
    re.IGNORECASE,
)
# What people add to a thank-you. A message must be made of these alone.
_ACKNOWLEDGED = re.compile(
    r"""\b(?: thanks?(?:\ you)?(?:\ (?:so|very)\ much|\ a\ lot)? | cheers | ok(?:ay)? | great
        | perfect | will\ do | noted | understood | good\ to\ know | that\ helps | sounds\ good
        | (?:(?:i\ )?(?:got|received)\ it|it\ (?:came|arrived))(?:\ (?:now|today|this\ morning))?
        | i(?:['’]ll|\ will)\ (?:keep\ an\ eye|look|watch)\ out(?:\ for\ it)? )\b[\s,.!]*""",
    re.IGNORECASE | re.VERBOSE,
)
_INTRODUCTION = re.compile(r"my name(?: is|['’]s) (?=\S+(?: \S+)?$)", re.IGNORECASE)
_LISTED = re.compile(r"(?:the|my|an?) (?:\w+ )?(\w+)\W*", re.IGNORECASE)
_KEPT = re.compile(
    r"(?:i|we)(?:['’]?(?:m|re|ll)| am| are| will)? keep(?:ing)? ((?:[\w-]+ ?){1,4})\.?",
    re.IGNORECASE,
)
_SOUND_GOODS = re.compile(
    r"""(?: (?P<goods>(?:[\w-]+\ ){0,4}?[\w-]+)
            (?: (?:'s|'re|\ (?:is|are|was|were|arrived|came|looks?|works?))\ (?:all\ |\w+ly\ )?
                (?:fine|perfect|ok|okay|intact|undamaged|in\ one\ piece)
              | (?:'s\ not|'re\ not|\ (?:is|are|was|were)(?:n'?t|\ not))
                \ (?:broken|damaged|faulty|defective) )
          | nothing(?:\ is|'s)\ (?:broken|damaged)
          | (?:there(?:\ is|'s)\ )?nothing(?:\ is|'s)?\ wrong\ with(?:\ \w+){1,3}? )
        (?:,?\ (?:though|too|at\ all|or\ anything))?[.!]*""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIAL = re.compile(
    r"\b(?:no\w*|n?ever|neither|only|half|barely|if|whether|\w+n'?t)\b", re.IGNORECASE
)
_FRAGMENT_WORDS = 6


def needs_person(body: str) -> str:
    """Why a person must take a message with this body, or ""."""
    said = " ".join(body.replace("’", "'").split())
    return next((reason for reason, pattern in _PATTERNS.items() if pattern.search(said)), "")


def is_short(body: str) -> bool:
    return len(mentions.words(body)) <= _FRAGMENT_WORDS


def only_names_an_order(text: str) -> bool:
    said = mentions.words(mentions.without_references(text))
    return bool(mentions.references(text)) and _ORDER_WORDS.issuperset(said)


def is_background(clause: str) -> bool:
    """An order number, a name, a listed product, a plea for help, or goods that are no trouble."""
    name = _INTRODUCTION.match(clause)
    introduces = bool(name and framing.is_name(clause[name.end() :].title()))
    listed = _LISTED.fullmatch(clause)
    if listed and mentions.goods(listed[1]) and not names_any_topic(clause):
        return True
    says_nothing = introduces or only_names_an_order(clause) or is_vague(clause)
    kept = _KEPT.fullmatch(clause)
    if kept and not names_any_topic(kept[1]):
        return True
    return says_nothing or says_goods_are_sound(clause)


def says_goods_are_sound(clause: str) -> bool:
    """Whether all it says is "the lamp is fine" or "it isn't broken", which scores like damage."""
    said = _SOUND_GOODS.fullmatch(" ".join(clause.replace("’", "'").split()))
    goods = (said["goods"] or "") if said else ""
    return bool(said) and not (_DENIAL.search(goods) or names_any_topic(goods))


def is_vague(text: str) -> bool:
    return _VAGUE.issuperset(mentions.words(mentions.without_references(text)))


def without_content(text: str, body: str) -> Reading | None:
    """The reading of a message with no room for an ask, or None when it has to be classified."""
    said = mentions.words(mentions.without_references(body))
    empty = Reading(asks=(), unaccounted=(), confidence=0.0, sure=False)
    if needs_person(body):
        return None
    if not body:
        if framing.says_thanks(text):
            return replace(empty, confidence=1.0, only_pleasantry=True)
        return replace(empty, too_vague=True)
    if _GRATEFUL.search(text) and not _ACKNOWLEDGED.sub("", body).strip():
        return replace(empty, confidence=1.0, only_pleasantry=True)
    if only_names_an_order(body):
        return replace(empty, fragment=True)
    if is_vague(body):
        return replace(empty, too_vague=True)
    if len(said) <= 3 and _ANSWER.match(body) and not names_any_topic(body):
        return replace(empty, fragment=True)
    return None


def is_only_thanks(body: str) -> bool:
    """Gratitude with no complaint in it, for text in which no ask was found."""
    return bool(_GRATEFUL.search(body)) and not has_reservation(body)


def has_reservation(body: str) -> bool:
    return bool(_RESERVATION.search(body))
