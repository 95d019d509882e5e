"""One real `vllm serve`: as a judge, for an audit and an evaluation, and as the engine of TRL's server mode."""

import os
import subprocess
import sys

import pytest
import requests
from transformers import AutoTokenizer

from support.dead_groups import UPDATE, coloured
from support.launching import ROOT, assert_finished, free_port, job, launch
from support.processes import wait_until
from support.toy_task import SETTINGS, logged, save_problems, verdicts
from tinyv import Verifier
from tinyv.runtime.chat_server import ChatServer, ServerError
from tinyv.runtime.storage import append_records
from tinyv_eval import evaluate, read_samples
from tinyv_eval.audit import audit

CONTEXT = 512


@pytest.fixture(scope="module")
def vllm_server(toy_judge, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    # The command looks up its version under the name vllm, and the CPU build is installed under another.
    (folder / "vllm-0.32.0.dist-info").mkdir()
    (folder / "vllm-0.32.0.dist-info/METADATA").write_text("Name: vllm\nVersion: 0.32.0+cpu\n")
    paths = os.pathsep.join(map(str, [folder, ROOT / "tests"]))
    environment = os.environ | {"PYTHONPATH": paths, "VLLM_SERVER_DEV_MODE": "1"}
    port = free_port()
    command = [
        *(sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", toy_judge, "--served-model-name", "judge"),
        *("--host", "127.0.0.1", "--port", port, "--dtype", "float32", "--enforce-eager", "--max-model-len", CONTEXT),
        *("--worker-extension-cls", "support.vllm_on_a_cpu.WeightsFromFile"),
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment) as server,
    ):
        url = f"http://127.0.0.1:{port}/v1"

        def is_up():
            assert server.poll() is None, (folder / "log").read_text()[-4000:]
            try:
                return ChatServer(url).models()
            except ServerError:
                return False

        yield url, is_up
        server.terminate()


def test_the_three_back_ends_agree(toy_judge, vllm_server, tmp_path):
    url, is_up = vllm_server
    references = ["the sky", "a rose", r"\frac{1}{2}", "7"]
    answers = ["blue", "red", "blue sky"]
    rows = [("Which?", reference, rf"\boxed{{{answer}}}") for reference in references for answer in answers]
    probabilities = {}
    for backend in ("transformers", "vllm", "server"):
        if backend == "server":
            wait_until(is_up)
        where = {"url": url} if backend == "server" else {"backend": backend, "kv_cache_gib": 0.1}
        with Verifier(
            model=toy_judge, setup="tinyv_only", skip_settled=False, self_test=False, decoy_check=False, **where
        ) as verifier:
            probabilities[backend] = [
                verdict.judge_probability for verdict in verifier.verify(*zip(*rows, strict=True))
            ]
    assert sum(0.05 < probability < 0.95 for probability in probabilities["transformers"]) >= 8
    assert probabilities["vllm"] == pytest.approx(probabilities["transformers"], abs=0.01)
    assert probabilities["server"] == pytest.approx(probabilities["transformers"], abs=0.01)

    # The same server, for an audit and an evaluation.
    file = tmp_path / "rows.jsonl"
    append_records(file, [dict(zip(("question", "reference", "response"), row, strict=True)) for row in rows])
    summary = audit(file, tmp_path / "audit", judge=[[str(toy_judge), url]], verifier_self_test=False)
    assert summary["complete"] and summary["rejected"] == len(rows)
    scores = evaluate("judge", [str(file)], tmp_path / "eval", url=url, max_tokens=4, instruction="")["macro_average"]
    assert scores["ungraded"] == 0
    assert all(sample.tokens for sample in read_samples(tmp_path / "eval"))


def test_an_evaluation_learns_the_servers_template_and_room(vllm_server, toy_judge, tmp_path):
    url, is_up = vllm_server
    wait_until(is_up)
    tokenizer, chat = AutoTokenizer.from_pretrained(toy_judge), [{"role": "user", "content": "Q?"}]
    rendered = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    assert ChatServer(url).rendered("judge", chat) == rendered
    data = [str(save_problems(tmp_path / "one.jsonl", [{"problem": "Q?", "answer": "1"}]))]
    for name, prompt, form in [("chat", rendered, {}), ("plain", "Q?", {"prompt_template": "{question}"})]:
        results = evaluate("judge", data, tmp_path / name, url=url, instruction="", **form)
        assert results["token_limits"] == [CONTEXT - len(tokenizer.encode(prompt))] * 2
        assert results["opens_reasoning"] is False


@pytest.fixture
def rollout_server(vllm_server, toy_judge):
    """It starts with the judge's weights, which have the policy's shapes, and gets them back."""
    url, is_up = vllm_server
    wait_until(is_up)
    url = url.removesuffix("/v1")
    yield url
    restore = {"method": "load_file", "args": [str(toy_judge / "model.safetensors")]}
    requests.post(f"{url}/collective_rpc", json=restore, timeout=60).raise_for_status()
    requests.post(f"{url}/reset_prefix_cache", timeout=60).raise_for_status()


def test_server_mode_trains_validates_and_resumes_on_two_ranks(rollout_server, toy_policy, tmp_path):
    run = tmp_path / "run"
    # Whichever colour the policy prefers, one of the first two is right.
    colours = [{"problem": "Q0?", "answer": answer} for answer in ("blue", "red", "green")]
    # It leaves the server less room than max_completion_length.
    long = [{"problem": "?" * (CONTEXT - 14), "answer": "green"}]
    validation = [
        save_problems(tmp_path / f"{name}.jsonl", rows) for name, rows in [("colours", colours), ("long", long)]
    ]
    settings = SETTINGS | UPDATE | {"use_vllm": True, "vllm_mode": "server", "vllm_server_base_url": rollout_server}
    settings |= {
        "model_name_or_path": toy_policy,
        "dataset_name": save_problems(tmp_path / "rows.jsonl", coloured("bgbg bgbg")),
        "validation_benchmarks": list(map(str, validation)),
        "eval_steps": 2,
        "eval_on_start": True,
        "decontaminate": False,
        "stop_strings": ["}"],
        "stop_repetition": True,
        "dynamic_sampling": True,
        # An odd number of groups, so that one is split between the ranks.
        "prompts_per_rollout": 3,
        "rows_per_update": 12,
        "max_steps": 4,
        "output_dir": run,
    }
    launch("fsdp2", 2, [job(settings, sigterm=1), job(settings)], tmp_path / "log")
    assert_finished(run, 2, tmp_path / "log")
    assert "Resuming from" in (tmp_path / "log").read_text()

    gaps = logged(run, "sampling/sampling_logp_difference/max")
    assert list(gaps) == [1, 2, 3, 4]
    # A group that was carried over is from the policy of a step ago.
    carried = logged(run, "tinyv/groups_carried")
    assert all(gap < (0.5 if carried.get(step - 1) else 0.01) for step, gap in gaps.items())
    assert logged(run, "eval_colours_accuracy") == pytest.approx({0: 1 / 3, 2: 1 / 3, 4: 1 / 3})
    assert logged(run, "eval_long_cut_off") == {0: 1, 2: 1, 4: 1}
    trained = [row for row in verdicts(run) if row["advantage"] is not None]
    assert trained and all(row["reference"] == "blue" for row in trained)
    assert all(row["response"].endswith("}") and not row["cut_off"] for row in trained if row["correct"])
