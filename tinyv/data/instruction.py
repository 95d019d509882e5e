"""The sentence that follows each problem in the policy's prompt, and that the judge is not shown."""

INSTRUCTION = "Let's think step by step and output the final answer within \\boxed{}."


def without_instruction(question: str, instruction: str = INSTRUCTION) -> str:
    return question.strip().removesuffix(instruction).rstrip()
