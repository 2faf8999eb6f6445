"""Whether a reply from the shop says that money has gone back."""

import re

from audit.wording.sentences import sentences, words

_SENT = r"""(?:issued|processed|sent|paid|made|given|completed?|applied|actioned|done|initiated
    |arranged|raised|sorted|released|transferred|put|pushed|taken\ care\ of)"""
_MONEY = r"""(?:money|funds|amount|payment|charge|overcharge|fee|transaction|balance|difference
    |postage|shipping|cost|[$£€]\s?\d[\d.,]*)"""
_GAP = r"(?:\ \S+){0,5}?\ "
_CLAIM = words(rf"""
    refunded | reimbursed | repaid | paid\ (?:you\ |it\ )?back
    | {_SENT}\ (?:you\ |through\ )?(?:an?|the|your)\ (?:\w+\ )?(?:refund|reimbursement)
    | (?:refund|reimbursement){_GAP}
      (?:{_SENT}|(?:gone|went)\ (?:through|out)|on\ its\ way|left\ our)
    | (?:returned|reversed|credited){_GAP}{_MONEY} | {_MONEY}{_GAP}(?:returned|reversed|credited)
    | {_SENT}{_GAP}{_MONEY}\ back | {_MONEY}{_GAP}(?:{_SENT}|gone|is|way)\ back
    | credited\ (?:to\ )?your\ card | card\ (?:has\ been|was)\ credited
""")
# What makes it a denial, a promise, a condition or a rule, when it stands earlier in the clause.
_NOT_YET = words(r"""
    no | not | never | nothing | \w+n['’]t | cannot | unable | will | \w+['’]ll | would | could
    | can(?!\ confirm) | may | shall | should | be(?!\ advised) | to\ (?:get|have) | once | if
    | when | after | until | whether | as\ soon\ as | are | you\ (?:said|say) | request\w* | policy
""")
_CONDITION = words(r"once | when | after | until | as\ soon\ as | only\ (?:if|on|for)")
_NOT_MONEY = re.compile(r" (?:request|policy|form|query|label)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:]\s|\s(?:and|but|so)\s(?=i\b|we\b|it\b|you)", re.IGNORECASE)
_HINT = re.compile(r"refund|reimburs|repaid|back|returned|reversed|credited", re.IGNORECASE)


def says_refunded(text: str) -> bool:
    if not _HINT.search(text):  # Most replies, and this is quick.
        return False
    statements = (" ".join(s.split()) for s in sentences(text) if not s.endswith("?"))
    return any(claims(clause) for s in statements for clause in _CLAUSE_END.split(s))


def claims(clause: str) -> bool:
    claim = _CLAIM.search(clause)
    return bool(
        claim
        and not _NOT_YET.search(clause, 0, claim.end())
        and not _NOT_MONEY.match(clause, claim.end())
        and not _CONDITION.search(clause, claim.end())
    )
