"""The judge as the verifier sees it: any back end, behind a cache."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from cachetools import LRUCache

from tinyv.judge.colocated import ColocatedBackend
from tinyv.judge.identity import JudgeIdentity
from tinyv.judge.prompt import Triple
from tinyv.judge.reading import ERROR, FAILED, TIMED_OUT, TOO_LONG, UNREADABLE, Judgement
from tinyv.judge.self_test import SELF_TEST_PAIRS, self_test
from tinyv.options import VerifierOptions
from tinyv.runtime.progress import signs_of_life
from tinyv.runtime.shared_batches import SharedBatches
from tinyv.runtime.storage import digest, read_document, write_document
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

SERVER_TRIES = 3
PAUSE_BEFORE_A_LAST_TRY = 0.5
SERVER_RESTART_SECONDS = 10 * 60
CUT_OFF_ADVICE = "If it is cut off while reasoning, give it a card with think: true and more reply_tokens."


class Backend(Protocol):
    description: str
    restarts: int
    # Whether asking again would give the same reply.
    is_deterministic: bool
    last_error: str

    def ask(self, triples: Sequence[Triple], promptly: bool) -> Iterator[tuple[Triple, Judgement]]:
        """The triples are distinct. When it meets with trouble it may stop early, and leave some of them out.

        With `promptly`, each judgement comes soon after it is made, and not only when all are.
        """

    def close(self) -> None: ...


class Judge:
    def __init__(self, options: VerifierOptions, can_reach: Callable[[Triple], bool] | None = None) -> None:
        """`can_reach` is for the self-test."""
        with signs_of_life("The judge is starting"):
            self.identity, self._backend = _connect(options)
        identity, self.threshold = self.identity, self.identity.threshold
        # Now that its weights are downloaded, and before anyone can replace them.
        self._fingerprint = identity.fingerprint
        self._cache: LRUCache[str, Judgement] = LRUCache(options.verifier_cache_size)
        self._earlier: dict[str, Judgement] = {}
        self._journal: Callable[..., object] | None = None
        self._batches = SharedBatches(self._judge_new)
        self._lock = threading.Lock()
        self._tries = 1 if self._backend.is_deterministic else SERVER_TRIES
        self._is_down = self._has_come_back = self._is_closed = False
        self.counts: Counter[str] = Counter()
        where = self._backend.description
        logger.info("Judge: %s, %s, with %s, threshold %g", identity.name, where, identity.origin, self.threshold)
        if identity.doubt:
            logger.warning(
                "%s %s, and such a judge may accept many wrong answers. "
                "Measure it on labelled pairs with `tinyv judge calibrate`, and set verifier_threshold.",
                identity.name,
                identity.doubt,
            )
        try:
            if options.verifier_self_test:
                self_test(
                    identity, self._ask, lambda: self._backend.last_error, can_reach, options.verifier_decoy_check
                )
                self.counts.clear()
        except BaseException:
            self.close()
            raise

    def judge(self, triples: Sequence[Triple]) -> list[Judgement]:
        """Only "failed" is the judge's fault. "unreadable", "too_long" and "error" were caused by the row."""
        known = self._known(triples)
        new = [triple for triple in triples if triple not in known]
        self.count("cache_hits", len(triples) - len(new))
        known |= zip(new, self._batches.run(new) if new else [], strict=True)
        return [known[triple] for triple in triples]

    def count(self, name: str, number: int) -> None:
        with self._lock:
            self.counts[name] += number

    def save_cache(self, path: Path) -> None:
        with self._lock:
            # Taken out and put back, as that alone gives the order of their use, oldest first.
            judgements = dict(self._cache.popitem() for _ in range(len(self._cache)))
            self._cache.update(judgements)
        write_document(path, {"judge": self._fingerprint, "judgements": judgements})

    def load_cache(self, path: Path) -> None:
        saved = read_document(path)
        if self.identity.is_known_as(saved["judge"]):
            self._remember({key: Judgement(*judgement) for key, judgement in saved["judgements"].items()})
        else:
            logger.info("%s was made by another judge or prompt, and is not used.", path)

    def keep_journal(self, path: Path) -> None:
        """Use the judgements in this log, and add each new one as it comes."""
        from tinyv.runtime.paid_calls import SavedCalls

        calls = SavedCalls(path, ("judge", "pair"), "probability")
        ours = set(filter(self.identity.is_known_as, {judge for judge, _ in calls.replies}))
        self._earlier = {
            pair: Judgement("read", record["probability"])
            for (judge, pair), record in calls.replies.items()
            if judge in ours and _is_probability(record["probability"])
        }
        self._journal = calls.save
        if self._earlier:
            logger.info("%s has %d judgements already.", path, len(self._earlier))

    def close(self) -> None:
        self._is_closed = True
        self._backend.close()

    def _known(self, triples: Sequence[Triple]) -> dict[Triple, Judgement]:
        keys = {triple: digest(*triple) for triple in set(triples)}
        with self._lock:
            found = {triple: self._cache.get(keys[triple]) or self._earlier.get(keys[triple]) for triple in triples}
        return {triple: judgement for triple, judgement in found.items() if judgement}

    def _remember(self, judgements: dict[str, Judgement]) -> None:
        """Only what asking again would not change."""
        lasting = (UNREADABLE, TOO_LONG) if self._backend.is_deterministic else ()
        with self._lock:
            for key, judgement in judgements.items():
                if _is_probability(judgement.probability) or judgement in lasting:
                    self._cache[key] = judgement

    def _judge_new(self, triples: list[Triple]) -> list[Judgement]:
        # The batch before may have held the same triples.
        known = self._known(triples)
        new = self._ask([triple for triple in dict.fromkeys(triples) if triple not in known])
        self._remember({digest(*triple): judgement for triple, judgement in new.items()})
        self.count("cache_hits", len(triples) - len(new))
        return [known.get(triple) or new[triple] for triple in triples]

    def _ask(self, triples: list[Triple]) -> dict[Triple, Judgement]:
        """A row without a verdict is the judge's failure only if it then fails on a plain pair of our own too.

        Were the policy able to cause a failure, it would learn to, as a failed row is treated better than a wrong one.
        A server's fault may have passed just before the plain pair, so its rows are asked again after it.
        """
        judgements: dict[Triple, Judgement] = {}
        misses: Counter[Triple] = Counter()
        outages: Counter[Triple] = Counter()
        if self._is_down and triples:
            # To learn of its return before one of these rows can take it down again.
            self._is_well()
        waiting, is_well = triples, True
        while waiting and is_well:
            time.sleep(PAUSE_BEFORE_A_LAST_TRY if misses[waiting[0]] == self._tries - 1 > 1 else 0)
            # Each row that was under way when the server went down goes alone, to show which one takes it down.
            part = waiting[:1] if outages[waiting[0]] else [triple for triple in waiting if not outages[triple]]
            judgements |= (replies := self._call(part))
            missed = [triple for triple in part if replies.get(triple) in (UNREADABLE, FAILED, TIMED_OUT)]
            waiting = [triple for triple in waiting if triple not in replies]
            # While some rows get through, the rest may only be crowded out, as by a rate limit.
            if len(missed) < len(replies):
                misses.clear()
            misses.update(missed)
            if (missed or len(replies) < len(part)) and not self._is_well():
                outages.update(missed)
                is_well = self._comes_back()
            # Last and in reverse, so that a row which harms those behind it does not do so each time.
            waiting += [row for row in reversed(missed) if max(misses[row], outages[row]) < self._tries or not is_well]
        self.count("unreadable", list(judgements.values()).count(UNREADABLE))
        judgements = {triple: ERROR if each in (FAILED, TIMED_OUT) else each for triple, each in judgements.items()}
        judgements |= dict.fromkeys(waiting, FAILED)
        self._warn(Counter(judgement.status for judgement in judgements.values()))
        return judgements

    def _is_well(self) -> bool:
        plain = SELF_TEST_PAIRS[0][0]
        # A server may still be at work on the requests that timed out, and a sampled reply may go astray.
        for _ in range(self._tries):
            if (judgement := self._call([plain])[plain]) not in (TIMED_OUT, UNREADABLE):
                break
        self._has_come_back |= self._is_down and judgement.status == "read"
        self._is_down = judgement in (FAILED, TIMED_OUT)
        return judgement.status == "read"

    def _comes_back(self) -> bool:
        """Only a server that is restarted can be taken down again and again, so only such a one is waited for."""
        if self._is_down and self._has_come_back and not self._backend.is_deterministic:
            logger.warning("The judge's server is down again. Waiting up to %d s for it.", SERVER_RESTART_SECONDS)
            deadline = time.monotonic() + SERVER_RESTART_SECONDS
            while time.monotonic() < deadline:
                time.sleep(PAUSE_BEFORE_A_LAST_TRY)
                if self._is_well():
                    return True
            self._has_come_back = False
        return False

    def _warn(self, statuses: Counter[str]) -> None:
        error = self._backend.last_error
        for status, message, cause in (
            ("unreadable", "gave no readable verdict on %d answers, which score 0", CUT_OFF_ADVICE),
            ("error", "failed on %d answers, which score 0 as it did not fail on a plain pair", error),
            ("failed", "gave no verdict on %d answers, nor on a plain pair", error or CUT_OFF_ADVICE),
        ):
            if statuses[status]:
                logger.warning(f"The judge {message}. %s", statuses[status], cause)

    @contextmanager
    def _unless_closed(self) -> Iterator[None]:
        """What a back end gives or raises as another thread closes it is no row's fault, and no outage to wait out."""
        try:
            yield
        finally:
            if self._is_closed:
                raise TinyVError("This verifier was closed during the call.")

    def _call(self, triples: list[Triple]) -> dict[Triple, Judgement]:
        judgements = {}
        with self._unless_closed(), signs_of_life(f"The judge is at work on {len(triples)} answers"):
            for triple, judgement in self._backend.ask(triples, promptly=bool(self._journal)):
                judgements[triple] = judgement
                # Whose fault any other judgement was is known only when its batch ends.
                if self._journal and _is_probability(judgement.probability):
                    self._journal({(self._fingerprint, digest(*triple)): {"probability": judgement.probability}})
        self.count("judge_calls", len(judgements))
        self.counts["judge_restarts"] = self._backend.restarts
        return judgements


def _is_probability(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _connect(options: VerifierOptions) -> tuple[JudgeIdentity, Backend]:
    name = options.judge_name
    if options.verifier_url:
        from tinyv.judge.server import ServerBackend, served_name
        from tinyv.runtime.chat_server import ChatServer

        # As for a paid request, the client does not repeat a time-out. `Judge` does, if the server is well.
        server = ChatServer(options.verifier_url, timeout=options.verifier_timeout, paid=True)
        served = served_name(server, name)
        identity = JudgeIdentity.of(name or served, options)
        return identity, ServerBackend(server, served, identity.card, options.verifier_timeout)
    identity = JudgeIdentity.of(str(name), options)
    return identity, ColocatedBackend(identity.name, identity.card, options)
