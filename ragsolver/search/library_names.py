"""Library constants that terms are normalized by, and those whose name depends on the version."""

OPERATORS = {
    "HAdd.hAdd": "+", "HSub.hSub": "-", "HMul.hMul": "*", "HDiv.hDiv": "/", "HMod.hMod": "%",
    "HPow.hPow": "^", "Neg.neg": "neg", "Inv.inv": "inv", "Eq": "=", "Ne": "≠", "LT.lt": "<",
    "LE.le": "≤", "Dvd.dvd": "∣", "And": "∧", "Or": "∨", "Iff": "↔", "Not": "¬",
    "Nat.cast": "cast", "Int.cast": "cast", "Rat.cast": "cast", "Complex.ofReal": "cast",
    "NNReal.toReal": "cast", "HAppend.hAppend": "++", "SDiff.sdiff": "\\",
}  # fmt: skip
"""The head that a `Term` has in place of each constant."""
REVERSED_OPERATORS = {"GT.gt": "<", "GE.ge": "≤", "Membership.mem": "∈"}
"""The same for constants whose two arguments are swapped."""

INTEGER_TYPES = ("Nat", "Int")
FIELD_TYPES = ("Rat", "Real", "Complex")
NUMBER_TYPES = (*INTEGER_TYPES, *FIELD_TYPES, "NNReal")

SET_BUILDERS = ("Set.ofPred", "setOf")
"""The head of `{x | p x}`, in current and in older versions of Mathlib."""
