"""The support app's replies over time: a first batch, and then a week's at a time. The last week has the new prompt."""

from dataclasses import dataclass
from itertools import product
from random import Random

from adjudica.demo.replies import NEW_GREETING, REFUNDS, SupportExchange, general_exchanges, hire_exchanges
from adjudica.demo.samples import Row

OPENINGS = ("", "Hello. ", "Hi there. ", "Good morning. ", "A quick question. ")
CLOSINGS = ("", " Thanks.", " Thank you.", " Many thanks.")
FIRST_BATCH, FIRST_FAULTS = 120, 30
WEEK = 100
# How many of each week's replies the usual prompt gets wrong, oldest first.
WEEKLY_FAULTS = (15, 13, 14, 12, 13, 13)
# Of every hundred questions so many are about refunds, and the new prompt spoils this share of their replies.
REFUND_QUESTIONS, SPOILT = 28, 0.9


@dataclass(frozen=True)
class SupportReply:
    key: str
    question: str
    exchange: SupportExchange
    is_faulty: bool
    greeting: str

    @property
    def row(self) -> Row:
        columns = self.exchange.row(is_faulty=self.is_faulty, greeting=self.greeting)
        return {"id": self.key} | columns | {"question": self.question}


class Traffic:
    """The same on every start. No two customers word a question alike."""

    def __init__(self) -> None:
        self._rng, self._count = Random("traffic"), 0
        exchanges = [*general_exchanges(), *hire_exchanges()]
        wordings = [
            (f"{opening}{exchange.question}{closing}", exchange)
            for exchange, opening, closing in product(exchanges, OPENINGS, CLOSINGS)
        ]
        self._rng.shuffle(wordings)
        self._refunds = [wording for wording in wordings if wording[1].topic == REFUNDS]
        self._others = [wording for wording in wordings if wording[1].topic != REFUNDS]
        self.first_batch = self._batch(FIRST_BATCH, FIRST_FAULTS)
        self.weeks = [self._batch(WEEK, faults) for faults in WEEKLY_FAULTS[:-1]]
        self.weeks.append(self._batch(WEEK, WEEKLY_FAULTS[-1], has_new_prompt=True))

    def _batch(self, size: int, faults: int, *, has_new_prompt: bool = False) -> list[SupportReply]:
        refunds = size * REFUND_QUESTIONS // 100
        wordings = [self._refunds.pop() for _ in range(refunds)] + [self._others.pop() for _ in range(size - refunds)]
        self._rng.shuffle(wordings)
        faulty = set(self._rng.sample(range(size), faults))
        greeting, replies = NEW_GREETING if has_new_prompt else "", []
        for place, (question, exchange) in enumerate(wordings):
            gives_away = exchange.topic == REFUNDS and exchange.defect != "rude"
            is_spoilt = has_new_prompt and gives_away and self._rng.random() < SPOILT
            self._count += 1
            key = f"reply-{self._count:03}"
            replies.append(SupportReply(key, question, exchange, place in faulty or is_spoilt, greeting))
        return replies
