"""The words that a policy was trained on."""

from typing import Final

from ocr_rt.errors import UsageError
from ocr_rt.policy.spec import PolicySpec

INSTRUCTIONS: Final = "policy/instructions.npy"  # float32 (n, D), where a policy knows several


def same_words(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def instruction_index(policy: PolicySpec, words: str) -> int:
    """No words will do for a policy that knows one instruction, and any will for one that learned none."""
    known = [same_words(each) for each in policy.instructions]
    if not known or (not words and len(known) == 1):
        return 0
    if same_words(words) not in known:
        given = f"was not trained on {words!r}" if words else "needs an instruction"
        listed = "".join(f"\n  {each}" for each in policy.instructions)
        raise UsageError(f"The policy {given}. Its instructions:{listed}")
    return known.index(same_words(words))
