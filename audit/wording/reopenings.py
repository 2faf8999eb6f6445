"""Whether what a buyer wrote after a close took the matter up again, or only said thanks.

The router cannot tell: to it, "the refund came through, thanks" is about a refund.
"""

from agents.reading import mentions, store
from audit.wording.classes import AFTER_CLOSE
from audit.wording.sentences import sentences, words

# At its start, because "all I got was an automatic reply" is a complaint.
_AUTOMATIC = words(r"""
    ^\W*(?:this\ is\ an\ )?(?:auto(?:matic|mated)?[ -]?(?:reply|response)|out\ of\ office)
    | (?:am|'m|be)\ (?:currently\ )?out\ of\ (?:the\ )?office
""")
_FEW_WORDS = 4
# Thanks are commoner than complaints in a helpdesk, and rarer among the examples.
_FROM = 0.15
# Of the examples that end by denying something good, 19 in 20 are complaints.
_FROM_IF_DENIED = -0.3


def takes_it_up_again(text: str) -> bool:
    said = sentences(text)
    if not said:  # A greeting or a sign-off and no more. "Hello?" is someone chasing.
        return "?" in text.partition("\n")[0]
    if _AUTOMATIC.search(" ".join(said[:2])):
        return False
    body = " ".join(said)
    if len(body.split()) > _FEW_WORDS and store.current().is_foreign(body):
        return True  # What we cannot read goes before a reviewer.
    from audit.wording.classifier import classifier  # Keeps numpy out of the web process.

    denied = AFTER_CLOSE.tone(AFTER_CLOSE.outline(mentions.generic(body)))[-1:] == ["not+"]
    score = classifier("unsettled", "content", AFTER_CLOSE).score_message(said)
    return score > (_FROM_IF_DENIED if denied else _FROM)
