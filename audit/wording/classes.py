"""Words that play the same part, so that what is learnt of one holds for the others.

A text's outline keeps only these classes: "Cheers, but it never came" is THANKS . BUT _ NOT CAME.
Where two classes match, the earlier one wins.
"""

import re
from itertools import groupby


class Classes:
    def __init__(self, *, good: str = "", bad: str = "", **patterns: str) -> None:
        """`good` and `bad` list the classes that speak well or ill of a thing."""
        self._signs = dict.fromkeys(good.split(), "+") | dict.fromkeys(bad.split(), "-")
        named = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
        self._token = re.compile(rf"(?:{named})(?![\w'])|(?P<_>[\w']+)|[.,;:!?]", re.VERBOSE)

    def outline(self, text: str) -> list[str]:
        """The text must be in lower case."""
        found = (m.lastgroup or ("?" if m[0] == "?" else ".") for m in self._token.finditer(text))
        return [name for name, _ in groupby(found)]

    def tone(self, outline: list[str]) -> list[str]:
        """Coarser still: "+" or "-" for each class, with a negation turning the next one round."""
        signs, denied = [], False
        for name in outline:
            if name == "NOT":
                signs.append("-")
            elif name in self._signs:
                if not denied:
                    signs.append(self._signs[name])
                elif self._signs[name] == "+":
                    signs[-1] = "not+"
            elif name == "BUT":
                signs.append(name)
            denied = name == "NOT" or (denied and name == "_")
        return [sign for sign, _ in groupby(signs)] if self._signs else []


_NOT = r"""no | not | never | nothing | nobody | none | nowhere | neither | nor | cannot | without
    | \w+n't | (?:has|hav|have|had|did|does|do|is|was|were|are|ai|wo|ca|could|would)nt | nope | nah
    | hardly | zero | nada | zilch | yet\ to | fail(?:s|ed)?\ to | unable | far\ from"""
_BUT = r"""but | however | (?:al)?though | except | apart\ from | other\ than | minus | yet
    | unfortunately | sadly | regrettably | alas | afraid | mind\ you | nevertheless | instead"""

AFTER_CLOSE = Classes(
    good="RELAXED THANKSFOR THANKS CAME FIXED GOOD GLAD OK",
    bad="BROKEN LOST ANGRY ESCALATE STILL ASK WH ?",
    # Negative words that mean all is well.
    RELAXED=r"""never\ ?mind | nvm | not\ to\ worry | (?:do\ not|don'?t)\ (?:worry|mind)
        | (?:no|not\ an?|not\ in\ an?y?|without\ (?:any|a)|\w+n't\ an?)
          \ (?:more\ |further\ |other\ |outstanding\ |big\ |hard\ )?
          (?:prob|worr|issue|question|quer|concern|complain|damage|scratch|action|rush|harm|hurry
             |bother|troubl|bigg|deal|stress|drama|sweat|feeling|discrepanc|fault|matter)\w*
        | no\ need | no(?:t|thing)?\ (?:\w+\ ){0,3}(?:needed|necessary|required) | not\ bad
        | (?:did|had)(?:\ not|n'?t)\ (?:reali[sz]e|notice|spot|know)\w* | (?:not|n't)\ your\ fault
        | (?:do\ not|don'?t|won'?t)\ need\ (?:anything|any\ more|more\ help|you\ to)
        | nothing(?:'s|\ is|\ was)?\ (?:else|more|further|missing|broken|damaged|wrong)
        | (?:can|could)(?:\ ?not|n?'?t)
          \ (?:wait\ (?:to|for)|thank|fault|complain|ask\ for|have\ \w+|be\ (?:happier|helped))
        | (?:not|no\ longer|\w+n't)\ (?:worried|fussed|bothered|upset|matter|urgent)
        | no(?=,?\ (?:thanks|thank\ you|that'?s\ (?:all|it|everything|fine|great)))
        | no\ longer\ (?:an?\ )?(?:issue|problem|missing|need\ help) | ignore | disregard
        | false\ alarm | panic\ over | my\ (?:mistake|fault|bad|error) | after\ all | all\ along
        | in\ the\ end | in\ one\ piece | that'?s\ (?:all|it|everything) | fair\ enough
        | (?:please|can|free\ to|ok\ to|ahead\ and)\ close(?!\ my) | can\ be\ closed""",
    NOT=_NOT,
    BUT=_BUT,
    THANKSFOR=r"(?:thanks?|thank\ you|cheers)(?:\ \w+){0,3}\ for",
    THANKS=r"""th[an]{1,3}[kx]\w*(?:\ (?:you|u))? | thx | tnx | ty(?:[sv]m)? | ta | cheers
        | ap+reciat\w+ | grateful | gratitude | obliged | kudos | bless | compliments?""",
    CAME=r"""ar+iv\w+ | (?:turn|show)\w*\ up | (?:came|come|gone|went)\ through | landed | came
        | come | here | rec[ei]+v\w+ | delivered | got | found | located | collected | picked
        | reached | made\ it | appear(?:ed)? | showing | cleared | signed | unpacked | brought""",
    FIXED=r"""sorted | (?:re)?solved | fixed | works | worked | working | settled | done | fits?
        | corrected | answer(?:s|ed) | explains | clears | helps | helped | makes\ sense | in\ order
        | concluded | dealt\ with | taken\ care | square | all\ set | intact | safe(?:ly)?""",
    GOOD=r"""great | perfect\w* | bril\w* | awesome | excellent | wonderful | fantastic | lovely
        | sweet | fab\w* | amazing | superb? | nice\w* | good | better | best | splendid | terrific
        | marvell?ous | smashing | grand | magic | ace | stellar | top | spot\ on
        | beautiful | gorgeous | stunning | flawless | helpful | kind | generous | quick\w* | fast
        | speedy | swift\w* | prompt\w* | easy | smooth\w* | painless | star | lifesaver | legends?
        | gem | angel | hero | recommend\w* | worth | exactly | professional\w*""",
    GLAD=r"""delighted | thrilled | impress\w+ | excited | love[sd]? | loving | happy | happier
        | pleased | glad | relie(?:f|ved) | satisfied | chuffed | pleasure | yay | hooray | hurrah
        | phew | whew | woo\w* | thankfully | luckily | fortunately | happily
        | [👍🙏😊🙂❤👌🥰😍🎉✅💕😀😁😃👏🙌]+ | :-?\)""",
    OK=r"""fine | ok\w{0,3} | k | alright\w* | noted | understood | understand | will\ do | cool
        | yes | yep | yup | yeah | sure | right | gotcha | roger | acknowledg\w+ | confirm\w*
        | agreed | accept\w* | i\ see | bye | goodbye""",
    BROKEN=r"""brok\w+ | crack\w+ | smashed | shatter\w+ | dent(?:ed)? | scratch\w* | damag\w+
        | chip(?:ped)? | torn | tear | ripped | crushed | leak\w* | soaked | stain\w* | fault\w?
        | defect\w* | ruined | snapped | bent | warped | scuff\w* | dead | died | dirty | mouldy
        | in\ (?:pieces|bits) | wrong | incorrect | empty | missing | incomplete | short | half
        | different | (?:someone|somebody)\ else\S* | too\ \w+ | invalid | expired | error""",
    LOST=r"""lost | stolen | stuck | vanished | disappeared | astray | late | overdue | delay\w*
        | outstanding | un(?:resolved|solved|delivered|paid|answered|changed|accounted) | held
        | returned\ to | sent\ back | failed | no-show | pending | frozen | rejected | refused
        | problems? | issues? | trouble | mistake | twice | overcharged | silence""",
    ANGRY=r"""un(?:acceptable|happy|helpful|believable|satisfied|professional) | dis+ap+oint\w+
        | r[ie]diculous | useless | disgust\w+ | disgrace\w* | appal\w+ | awful | terrible | worst
        | worse | poor | pathetic | shocking | joke | joking | kidding | scam | fraud | farce
        | furious | livid | fuming | angry | annoy\w+ | frustrat\w+ | upset | fed\ up | sick | tired
        | dissatisf\w+ | outrageous | nightmare | rubbish | nonsense | lie[ds]? | wast\w+ | ignor\w+
        | excuses? | runaround | let\ (?:me\ )?down | had\ enough | regret | worried | anxious
        | concerned | shame | pity | hate | wtf | ffs | ugh | [👎😡🤬😤🙄😢😠😞]+ | :-?\(""",
    ESCALATE=r"""re-?open\w* | escalat\w+ | manager | supervisor | charge\ ?back | disput\w+
        | complaint | solicitor | lawyer | ombudsman | court | legal | compensation | cancel
        | investigate | urgent\w* | asap | immediately | chas(?:e|ing) | reminder | bump\w*
        | following\ up | checking\ in""",
    STILL=r"stil+ | again | another | same | remains? | continues? | persists? | ongoing | keeps",
    WAITING=r"a?wait(?:ing|ed) | await | days? | weeks? | months? | fortnight | ages",
    PROMISED=r"promised? | you\ (?:said|told|say) | was\ told | supposed | meant\ to | says | due",
    ASK=r"""please | pls | plz | kindly | (?:can|could|would|will)\ (?:you|u|i|someone|somebody)
        | want | need | demand | expect | insist | require | request | i'd\ (?:like|rather|prefer)
        | would\ like | any\ (?:news|updates?|word|sign|idea|progress|luck|chance)""",
    WH=r"where'?s? | why | what'?s? | who | how",
    IF=r"""if | unless | until | once | when | whether | as\ soon\ as | in\ case | after | wish
        | hop(?:ed|ing) | in\ advance""",
    NOW=r"now | finally | at\ last | eventually | today | just | this\ (?:morning|afternoon)",
    WILL=r"i'll | i\ will | we'll | i\ shall | look(?:ing)?\ forward",
    SORRY=r"sorry | apolog\w+ | oops | whoops | silly | forgive\w*",
    MONEY=r"refund\w* | money | charge[ds]? | credit | replacement",
)

ON_MONEY = Classes(
    OVERCHARGE=r"""over-?\ ?(?:charg|bill|pa[iy])\w* | overage | owe\ me | owed | out\ of\ pocket
        | ripped\ (?:me\ )?off | short-?changed | mis-?(?:charg|bill)\w+""",
    NOT=_NOT,
    TWICE=r"""twi[cs]e | d[ou]+b+le\w* | dbl | dup(?:licat\w+|e)? | 2x | x2 | repeated | again
        | (?:two|2|both|three)\ (?:times?|lots|sets|occasions) | second | another | once\ more""",
    TWO=r"two | 2 | both | pair",
    EXTRA=r"""extra | too\ (?:much|high|many) | more | higher | bigger | larger | greater | above
        | surplus | excess | exceed\w* | additional | further | difference | on\ top | added""",
    WRONG=r"""wrong\w* | incorrect\w* | mistake\w* | error | erroneous\w* | discrepanc\w+ | variance
        | unauthori[sz]ed | unexpl\w+ | unexpected | mystery | hidden | random | stray | phantom
        | match | tally | add\ up | recogni[sz]e | authori[sz]ed? | agreed? | should\w*""",
    BACK=r"refund\w* | reimburs\w+ | repa(?:y|id)\w* | revers\w+ | back | credit(?:ed)? | remit",
    TAKEN=r"""cha?r?g?e?d | billed | pa[iy]e?d | debited | deducted | took | taken | invoiced
        | collected | levied | hit | stung | (?:came|come|went|gone)\ (?:out|through)""",
    CHARGE=r"""charg(?:es?|ing) | fees? | payments? | debits? | transactions? | costs? | amounts?
        | totals? | sums? | money | price | bill(?:ing)? | pay(?:ing)? | take""",
    SUM=r"\$20 | \d+\.\d\d | dollars? | bucks | quid | pounds | euros? | tenner",
    POSTAGE=r"ship+ing | deliver(?:y|ies) | postage | freight | carriage | s&h | p&p | handling",
    BANK=r"statement | bank | card | account | paypal | visa | amex | mastercard",
    PAPER=r"invoice | receipt | confirmation | checkout",
    TIME=r"""days? | weeks? | hours? | months? | long(?:er)? | attempt\w* | tried | called | asked
        | delayed | missed | e-?mailed | phoned | rang | rescheduled | dates?""",
    WOULD=r"will | would | if | how\ much | do\ (?:you|i) | can\ i | is\ there",
)
