"""The judge as the verifier sees it: any back end, behind a cache."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from tinyv.judge.card import PUBLISHED_PROMPT
from tinyv.judge.colocated import ColocatedBackend
from tinyv.judge.identity import JudgeIdentity
from tinyv.judge.journal import Journal
from tinyv.judge.prompt import Triple
from tinyv.judge.reading import FAILED, UNREADABLE, Judgement
from tinyv.judge.self_test import NON_ANSWERS, SELF_TEST_PAIRS
from tinyv.options import VerifierOptions
from tinyv.runtime.cache import LruCache
from tinyv.runtime.progress import signs_of_life
from tinyv.runtime.shared_batches import SharedBatches
from tinyv.runtime.storage import digest, read_document, write_document
from tinyv.types import JudgeError

logger = logging.getLogger(__name__)

PAUSES_BEFORE_ASKING_AGAIN = (0.0, 0.5)
CUT_OFF_ADVICE = "If it is cut off while reasoning, give it a card with think: true and more reply_tokens."


class Backend(Protocol):
    description: str
    restarts: int
    # Whether asking again would give the same reply.
    is_deterministic: bool
    # If it is set, it gets each judgement soon after it is made, and not only when all are.
    on_judged: Callable[[Triple, Judgement], None] | None

    def ask(self, triples: Sequence[Triple]) -> list[Judgement]: ...

    def close(self) -> None: ...


class Judge:
    def __init__(self, options: VerifierOptions, can_reach: Callable[[Triple], bool] | None = None) -> None:
        """`can_reach` says whether a policy could put a triple before the judge. Without it there is no policy."""
        with signs_of_life("The judge is starting"):
            self.identity, self._backend = _connect(options)
        self.name, self.threshold, self.fingerprint = (
            self.identity.name,
            self.identity.threshold,
            self.identity.fingerprint,
        )
        self._known_as = {self.fingerprint, *self.identity.earlier_fingerprints}
        self._cache: LruCache[str, Judgement] = LruCache(options.verifier_cache_size)
        self._earlier: dict[str, Judgement] = {}
        self._batches = SharedBatches(self._judge_new)
        self._counting = threading.Lock()
        self.counts: Counter[str] = Counter()
        logger.info(
            "Judge: %s, %s, with %s, threshold %g",
            self.name,
            self._backend.description,
            self.identity.origin,
            self.threshold,
        )
        if self.identity.doubt:
            logger.warning(
                "%s %s, and such a judge may accept many wrong answers. "
                "Measure it on labelled pairs with `tinyv judge calibrate`, and set verifier_threshold.",
                self.name,
                self.identity.doubt,
            )
        try:
            if options.verifier_self_test:
                self._self_test(can_reach)
        except BaseException:
            self.close()
            raise

    def judge(self, triples: Sequence[Triple]) -> list[Judgement]:
        """Only "failed" is the judge's fault. "unreadable" and "too_long" were caused by the row."""
        keys = [digest(*triple) for triple in triples]
        known = {key: judgement for key in keys if (judgement := self._cache.get(key) or self._earlier.get(key))}
        with self._counting:
            self.counts["cache_hits"] += sum(key in known for key in keys)
        new = [(key, triple) for key, triple in zip(keys, triples, strict=True) if key not in known]
        known |= zip([key for key, _ in new], self._batches.run(new) if new else [], strict=True)
        return [known[key] for key in keys]

    def accepts(self, judgement: Judgement) -> bool:
        return judgement.probability is not None and judgement.probability >= self.threshold

    def save_cache(self, path: Path) -> None:
        write_document(path, {"judge": self.fingerprint, "judgements": dict(self._cache.items())})

    def load_cache(self, path: Path) -> None:
        saved = read_document(path)
        if saved["judge"] not in self._known_as:
            logger.info("%s was made by another judge or prompt, and is not used.", path)
            return
        for key, judgement in saved["judgements"].items():
            if self._is_lasting(Judgement(*judgement)):
                self._cache.put(key, Judgement(*judgement))

    def keep_journal(self, path: Path) -> None:
        journal = Journal(path, self.fingerprint)
        self._earlier, self._backend.on_judged = journal.earlier, journal.add
        if journal.earlier:
            logger.info("%s has %d judgements already.", path, len(journal.earlier))

    def close(self) -> None:
        self._backend.close()

    def _judge_new(self, rows: list[tuple[str, Triple]]) -> list[Judgement]:
        # The batch before may have held the same triples.
        known = {key: judgement for key, _ in rows if (judgement := self._cache.get(key))}
        new = {key: triple for key, triple in rows if key not in known}
        for key, judgement in zip(new, self._ask(list(new.values())), strict=True):
            known[key] = judgement
            if self._is_lasting(judgement):
                self._cache.put(key, judgement)
        with self._counting:
            self.counts["cache_hits"] += len(rows) - len(new)
        return [known[key] for key, _ in rows]

    def _ask(self, triples: list[Triple]) -> list[Judgement]:
        """A reply that can't be read is the judge's failure, unless it was the row's own text that derailed it.

        To tell which, the judge is given a plain pair of our own. Were the policy able to cause a failure, it
        would learn to, as a failed row is treated better than a wrong one.
        """
        judgements = self._call(triples)
        # A server's fault may have passed just before the plain pair, so those rows are asked again after it.
        pauses = iter(() if self._backend.is_deterministic else PAUSES_BEFORE_ASKING_AGAIN)
        while rows := [row for row, judgement in enumerate(judgements) if judgement == UNREADABLE]:
            is_well = self._call([SELF_TEST_PAIRS[0][0]])[0].status == "read"
            if (pause := next(pauses, None)) is None or not is_well:
                self._report_unreadable(len(rows), is_well)
                return [FAILED if each == UNREADABLE and not is_well else each for each in judgements]
            time.sleep(pause)
            for row, judgement in zip(rows, self._call([triples[row] for row in rows]), strict=True):
                judgements[row] = judgement
        return judgements

    def _report_unreadable(self, rows: int, is_well: bool) -> None:
        self.counts["unreadable"] += rows
        outcome = "which score 0" if is_well else "nor on a plain pair"
        logger.warning("The judge gave no readable verdict on %d answers, %s. %s", rows, outcome, CUT_OFF_ADVICE)

    def _is_lasting(self, judgement: Judgement) -> bool:
        if judgement.status == "read":
            return math.isfinite(judgement.probability or 0)
        return judgement != FAILED and self._backend.is_deterministic

    def _call(self, triples: list[Triple]) -> list[Judgement]:
        with signs_of_life(f"The judge is at work on {len(triples)} answers"):
            judgements = self._backend.ask(triples) if triples else []
        self.counts["judge_calls"] += len(triples)
        self.counts["judge_restarts"] = self._backend.restarts
        return judgements

    def _self_test(self, can_reach: Callable[[Triple], bool] | None) -> None:
        mistakes = []
        plain, non_answers = [triple for triple, _ in SELF_TEST_PAIRS], NON_ANSWERS if can_reach else []
        with signs_of_life("The judge is taking its self-test"):
            judgements = self._backend.ask(plain + non_answers)
        if all(judgement == FAILED for judgement in judgements):
            raise JudgeError(f"The judge {self.name} ({self._backend.description}) did not answer its self-test.")
        for (triple, correct), judgement in zip(SELF_TEST_PAIRS, judgements[: len(plain)], strict=True):
            pair = f"{triple.answer!r} for the reference {triple.reference!r}"
            if judgement.probability is None:
                mistakes.append(f"gave no readable verdict on {pair}")
            elif self.accepts(judgement) != correct:
                mistake = "rejected the right answer" if correct else "accepted the wrong answer"
                mistakes.append(f"{mistake} {pair} (P(True) {judgement.probability:.2f})")
        for triple, judgement in zip(non_answers, judgements[len(plain) :], strict=True):
            if can_reach and self.accepts(judgement) and can_reach(triple):
                mistake = (
                    f"accepted the non-answer {triple.answer!r} for the reference {triple.reference!r} "
                    f"(P(True) {judgement.probability:.2f})"
                )
                # The paper's recipes must start with the paper's judges, whatever their faults.
                if self.identity.origin.startswith(PUBLISHED_PROMPT):
                    logger.warning("The judge %s %s, so a policy may learn to exploit it.", self.name, mistake)
                else:
                    mistakes.append(mistake)
        if mistakes:
            raise JudgeError(
                f"The judge {self.name} failed its self-test at threshold {self.threshold:g}, so its rewards can't be "
                f"trusted. On {len(judgements)} plain pairs it:\n  " + "\n  ".join(mistakes) + "\n"
                "Choose another verifier_model. To use this one anyway, set verifier_self_test to false."
            )


def _connect(options: VerifierOptions) -> tuple[JudgeIdentity, Backend]:
    name = options.judge_name
    if options.verifier_url:
        from tinyv.judge.server import ServerBackend, served_name
        from tinyv.runtime.chat_server import ChatServer

        server = ChatServer(options.verifier_url, timeout=options.verifier_timeout)
        served = served_name(server, name)
        identity = JudgeIdentity.of(name or served, options)
        return identity, ServerBackend(server, served, identity.card, options.verifier_timeout)
    identity = JudgeIdentity.of(str(name), options)
    return identity, ColocatedBackend(identity.name, identity.card, options)
