"""No verdict goes to the wrong row, from whichever process or thread."""

import asyncio
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from support.fake_server import graded, same_digits
from support.processes import judge_processes, wait_until
from support.stand_in import PLAIN_RULE
from tinyv import TinyVError, Verifier
from tinyv.runtime.shared_batches import SharedBatches
from tinyv_trl import TinyVReward

INHERITED = {}


def reward_of(verifier, row):
    """Even rows are right, and only the judge can tell."""
    return verifier.verify(["How many?"], [str(row)], [rf"\boxed{{{row + row % 2} in all}}"])[0].reward


def inherited_reward(row):
    return reward_of(INHERITED["verifier"], row)


@pytest.fixture
def served(chat_server):
    server = chat_server(same_digits, keep_alive=True)
    with Verifier(url=server.url, rule=PLAIN_RULE, decoy_check=False) as verifier:
        server.requests.clear()
        yield verifier, server


def test_forked_copies_get_their_own_verdicts_and_leave_the_parent_working(served, monkeypatch):
    verifier, server = served
    monkeypatch.setitem(INHERITED, "verifier", verifier)
    ports_of_parent = set(server.ports)
    server.ports.clear()
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map(inherited_reward, range(60), chunksize=1) == [1, 0] * 30
    assert not ports_of_parent & set(server.ports)
    assert reward_of(verifier, 100) == 1


def test_a_forked_copy_does_not_share_a_local_judge(light_judge, monkeypatch):
    with Verifier(model=light_judge, rule=PLAIN_RULE, self_test=False, decoy_check=False) as verifier:
        monkeypatch.setitem(INHERITED, "verifier", verifier)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            in_child = pool.map_async(inherited_reward, [0, 1])
            assert reward_of(verifier, 1) == 0
            verifier.close()
            assert in_child.get(300) == [1, 0]


def test_a_pool_starts_one_copy_of_a_pickled_verifier_in_each_process(served):
    verifier, server = served
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(partial(reward_of, verifier), [0, 1] * 5, chunksize=1) == [1, 0] * 5
    assert len(server.requests) == 2


def test_a_pickled_reward_outlives_its_original(chat_server):
    with TinyVReward(url=chat_server(same_digits).url, rule=PLAIN_RULE) as reward:
        pickled = pickle.dumps(reward)
    for _ in range(2):
        with pickle.loads(pickled) as copy:
            assert copy([r"\boxed{3 in all}", r"\boxed{4 in all}"], ["How many?"] * 2, answer=["3"] * 2) == [1, 0]


def test_threads_with_one_row_each_are_judged_together(served):
    verifier, server = served
    others_have_come = threading.Barrier(7, timeout=30)

    def reply(message, request):
        if graded(message)[0] == "0":
            wait_until(lambda: len(verifier._judge._batches._next.items) == 7)
        else:
            others_have_come.wait()
        return same_digits(message, request)

    server.reply = reply
    with ThreadPoolExecutor(8) as threads:
        first = threads.submit(reward_of, verifier, 0)
        wait_until(lambda: server.requests)
        assert [*threads.map(partial(reward_of, verifier), range(1, 8)), first.result()] == [0, 1] * 4


def test_an_error_in_a_shared_batch_is_its_callers_alone():
    started, go_on = threading.Event(), threading.Event()
    sizes = []

    def work(items):
        sizes.append(len(items))
        started.set()
        go_on.wait(30)
        if len(sizes) == 2:
            raise RuntimeError
        return [-item for item in items]

    batches = SharedBatches(work)
    with ThreadPoolExecutor(3) as threads:
        first = threads.submit(batches.run, [1])
        started.wait(30)
        later = {item: threads.submit(batches.run, [item, item]) for item in (2, 3)}
        wait_until(lambda: len(batches._next.items) == 4)
        go_on.set()
        (survivor,) = [item for item, future in later.items() if not future.exception()]
    assert (first.result(), later[survivor].result(), sizes) == ([-1], [-survivor] * 2, [1, 4, 4])


async def awaited_reward(verifier, row, answer=None):
    answer = answer or f"{row + row % 2} in all"
    return (await verifier.averify(["How many?"], [str(row)], [rf"\boxed{{{answer}}}"]))[0].reward


def test_coroutines_that_arrive_together_share_one_batch_and_a_bad_row_fails_alone(served, monkeypatch):
    verifier, _ = served
    sizes, ask = [], verifier._judge._ask
    monkeypatch.setattr(verifier._judge, "_ask", lambda triples: (sizes.append(len(triples)), ask(triples))[1])

    async def main():
        calls = [awaited_reward(verifier, row) for row in range(60)]
        return await asyncio.gather(verifier.averify(["q"], [None], ["r"]), *calls, return_exceptions=True)

    bad, *rewards = asyncio.run(main())
    assert isinstance(bad, TinyVError)
    assert (rewards, sizes) == ([1, 0] * 30, [60])


def test_a_slow_judge_holds_up_neither_the_loop_nor_the_rule_and_a_cancelled_call_harms_none(served):
    verifier, server = served
    go_on = threading.Event()
    server.reply = lambda *request: (go_on.wait(30), same_digits(*request))[1]

    async def main():
        slow, cancelled = (asyncio.create_task(awaited_reward(verifier, row)) for row in (2, 4))
        await asyncio.to_thread(wait_until, lambda: server.requests)
        assert await awaited_reward(verifier, 7, "7") == 1
        assert not slow.done()
        cancelled.cancel()
        go_on.set()
        return await slow, await awaited_reward(verifier, 5)

    assert asyncio.run(main()) == (1, 0)


def test_a_closed_verifier_starts_nothing_again(served):
    verifier, _ = served
    verifier.close()
    for call in (lambda: reward_of(verifier, 4), lambda: asyncio.run(awaited_reward(verifier, 4))):
        with pytest.raises(TinyVError, match="closed"):
            call()


def test_closing_ends_a_call_that_waits_for_the_judges_server(served, monkeypatch, caplog):
    monkeypatch.setattr("tinyv.judge.judge.SERVER_RESTART_SECONDS", 10)
    verifier, server = served
    for row, reply, reward in ((0, lambda *_: 503, None), (2, same_digits, 1)):
        server.reply = reply
        assert reward_of(verifier, row) == reward
    server.reply = lambda *_: 503
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(reward_of, verifier, 4)
        wait_until(lambda: "Waiting up to" in caplog.text)
        verifier.close()
        with pytest.raises(TinyVError, match="closed"):
            call.result()


def test_closing_under_a_call_restarts_no_local_judge(light_judge):
    verifier = Verifier(model=light_judge, rule=PLAIN_RULE, self_test=False, decoy_check=False)
    (judge,) = judge_processes()
    judge.suspend()

    async def main():
        call = asyncio.create_task(awaited_reward(verifier, 2))
        while not verifier._judge._batches._working.locked():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        verifier.close()
        with pytest.raises(TinyVError, match="closed"):
            await call

    asyncio.run(main())
    assert not judge_processes()


def test_coroutines_need_no_thread_of_the_loops_own(served):
    async def main():
        loop, done = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, done.wait)
        try:
            return await asyncio.wait_for(awaited_reward(served[0], 2), 10)
        finally:
            done.set()

    assert asyncio.run(main()) == 1


def test_the_loops_of_several_threads_get_their_own_verdicts(served):
    async def main(start):
        return await asyncio.gather(*(awaited_reward(served[0], row) for row in range(start, start + 10)))

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(asyncio.run, map(main, (0, 11, 22)))) == [[1, 0] * 5, [0, 1] * 5, [1, 0] * 5]


def test_an_error_in_a_batch_of_coroutines_is_its_callers_alone():
    batches = SharedBatches(lambda numbers: [1 / (number - 1) for number in numbers])

    async def main():
        return await asyncio.gather(*(batches.arun([n]) for n in range(3)), return_exceptions=True)

    first, error, last = asyncio.run(main())
    assert (first, type(error), last) == ([-1], ZeroDivisionError, [1])
