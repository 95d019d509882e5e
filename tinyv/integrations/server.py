"""The verifier over HTTP."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, SkipValidation, ValidationError
from starlette.exceptions import HTTPException

from tinyv.integrations.gate import Gate, refusal
from tinyv.integrations.rewarder import Request, Rewarder
from tinyv.integrations.shapes import OpenRLHFBatch, OpenRLHFRow, SlimeRow, VerifyRow
from tinyv.records import VerdictLog
from tinyv.types import JudgeError, TinyVError, Verdict
from tinyv.verifier import Verifier

logger = logging.getLogger(__name__)

SECONDS_UNREADY_AFTER_AN_OUTAGE = 10
COUNTS = ("rows", "accepted_by_rule", "rescued", "bad_rows", "outages", "refused")
_Shape = type[VerifyRow | SlimeRow | OpenRLHFRow]


class RowError(BaseModel):
    """In a list, it stands for a row that could not be graded."""

    error: str


class Queue:
    """The rows that are being graded, and the counts of those that were."""

    def __init__(self, verifier: Verifier, log: VerdictLog | None, max_rows: int) -> None:
        self._rewarder, self._log, self._max_rows = Rewarder(verifier), log, max_rows
        self._counts = Counter(dict.fromkeys(COUNTS, 0))
        self._waiting, self._unready_until = 0, 0.0

    async def grade(self, shape: _Shape, rows: Sequence[Any]) -> list[Verdict | RowError]:
        """A request in which no row can be graded is an error as a whole."""
        if self._waiting + len(rows) > self._max_rows:
            self._counts["refused"] += 1
            status, advice = (413, "Send fewer at once") if len(rows) > self._max_rows else (429, "Try again")
            raise HTTPException(status, f"At most {self._max_rows:,} rows may wait, the server's max_queue. {advice}.")
        self._waiting += len(rows)
        try:
            results = await asyncio.gather(*(self._grade_row(shape, row) for row in rows), return_exceptions=True)
        finally:
            self._waiting -= len(rows)
        # Nothing is logged or counted of a request that will be sent again.
        for error in (result for result in results if isinstance(result, BaseException)):
            if isinstance(error, JudgeError):
                self._counts["outages"] += 1
                self._unready_until = time.monotonic() + SECONDS_UNREADY_AFTER_AN_OUTAGE
            raise error
        graded = [result for result in results if isinstance(result, tuple)]
        if errors := [result.error for result in results if isinstance(result, RowError)]:
            self._counts["bad_rows"] += len(errors)
            logger.warning("%d of a request's %d rows can't be graded. %s", len(errors), len(rows), errors[0])
            if not graded:
                raise TinyVError(errors[0])
        if self._log:
            self._log.write(self._rewarder.record(*each) for each in graded)
        for _, verdict in graded:
            self._counts.update(rows=1, accepted_by_rule=verdict.rule == "equal", rescued=verdict.rescued)
        return [result if isinstance(result, RowError) else result[1] for result in results]  # type: ignore[index]

    def health(self) -> dict[str, Any]:
        counts = {**self._counts, **self._rewarder.verifier.counts}
        return {"ready": time.monotonic() >= self._unready_until, "waiting": self._waiting, "counts": counts}

    async def _grade_row(self, shape: _Shape, row: Any) -> tuple[Request, Verdict] | RowError:
        try:
            request = shape.model_validate(row).request()
            return request, await self._rewarder.agrade(request)
        except ValidationError as error:
            return RowError(error=_first_complaint(error))
        except JudgeError:
            raise
        except (TinyVError, RecursionError) as error:
            return RowError(error=str(error).removeprefix("Row 0: "))


def make_app(
    verifier: Verifier, *, key: str | None, log: VerdictLog | None, max_queue: int, max_body_bytes: int
) -> Gate:
    queue = Queue(verifier, log, max_queue)
    app = FastAPI(title="TinyV", summary="A rule check for maths answers, with a judge behind it.", redoc_url=None)
    app.add_exception_handler(JudgeError, lambda _, error: refusal(503, str(error)))
    app.add_exception_handler(TinyVError, lambda _, error: refusal(422, str(error)))
    app.add_exception_handler(HTTPException, lambda _, error: refusal(error.status_code, error.detail))
    app.add_exception_handler(RequestValidationError, lambda _, error: refusal(422, _first_complaint(error)))

    @app.post("/verify", response_model=Verdict | list[Verdict | RowError])
    async def verify(rows: Annotated[SkipValidation[VerifyRow | list[VerifyRow]], Body()]) -> Response:
        """One row gets its verdict, and a list of rows a list. 429 and 503 are worth another try."""
        results = await queue.grade(VerifyRow, rows if isinstance(rows, list) else [rows])
        return _json(list(map(vars, results)) if isinstance(rows, list) else vars(results[0]))

    @app.post("/openrlhf")
    async def openrlhf(batch: OpenRLHFBatch) -> Response:
        """For `--reward.remote_url`. A row that can't be graded gets null."""
        results = await queue.grade(OpenRLHFRow, batch.rows())

        def column(name: str) -> list[float | None]:
            return [float(getattr(each, name)) if isinstance(each, Verdict) else None for each in results]

        rewards = column("reward")
        return _json({"rewards": rewards, "scores": rewards, "extra_logs": {"judge_rescued": column("rescued")}})

    @app.post("/slime", response_model=float)
    async def slime(row: SlimeRow) -> Response:
        """For `--rm-type remote_rm --rm-url`."""
        (verdict,) = await queue.grade(SlimeRow, [row])
        return _json(vars(verdict)["reward"])

    @app.get("/health")
    async def health() -> Response:
        """503 just after an outage of the judge."""
        state = queue.health()
        return _json(state, 200 if state["ready"] else 503)

    return Gate(app, key, max_body_bytes)


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, as a policy may write half of a surrogate pair."""
    return Response(json.dumps(content), status, media_type="application/json")


def _first_complaint(error: Any) -> str:
    """Without the input, which pydantic would quote whole."""
    first = error.errors()[0]
    if isinstance(first.get("input"), bytes | bytearray):
        return "Send JSON, with the header Content-Type: application/json."
    return f"{'.'.join(map(str, first['loc'])) or 'row'}: {first['msg']}."
