import pytest

from support.tiny_models import tiny_tokenizer
from tinyv.stop_strings import StopStrings


@pytest.mark.parametrize(
    ("strings", "written", "generated", "graded"),
    [
        (["</answer>", "\nUser:"], "4</answer>\nUser: more", "4</answer>", "4</answer>"),
        (["\nus"], "4\nuser again", "4\nuser", "4\nus"),
        (["完。"], "答案4完。再", "答案4完。", "答案4完。"),
        (["<|im_start|>"], "4<|im_start|>user", "4<|im_start|>", "4"),
        (["<think>"], "so</think>4<think>again", "so</think>4<think>", "so</think>4<think>"),
    ],
)
def test_a_completion_ends_with_its_first_stop_string(strings, written, generated, graded):
    tokenizer = tiny_tokenizer()
    stop, ids = StopStrings(strings, tokenizer), tokenizer.encode(written)
    kept = stop.kept_tokens(ids)
    assert tokenizer.decode(ids[:kept]) == generated
    assert next(count for count in range(len(ids)) if stop.reached(ids[:count])) == kept
    assert stop.response_text(tokenizer.encode("Go: <think>"), ids[:kept]) == f"<think>{graded}"
    assert stop.kept_tokens(ids[: kept - 1]) is None
