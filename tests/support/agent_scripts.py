"""A problem, and a general model's scripted replies for it."""

from tests.support.endpoint import Reply

STATEMENT = "theorem t (a b : Nat) (h : a ≤ b) : a < b + 1 ∧ a * b ≤ b * b"
SKELETON = "have x : a < b + 1 := by sorry\nhave y : a * b ≤ b * b := by sorry\nexact ⟨x, y⟩"
_SUBGOAL = {"statement": "products are monotone", "lean_hint": "", "queries": ["mul le mul right"], "area": ""}  # fmt: skip


def create_critique(action, *missing_identifiers):
    return {
        "error_type": "missing_lemma" if missing_identifiers else "planning",
        "missing_identifiers": missing_identifiers,
        "action": action,
        "feedback": "again",
    }


def create_agent_script(*tactics, fillings=([],), critique=None):
    return {
        "Plan": [{"strategy": "split it", "subgoals": [_SUBGOAL]}],
        "Sketch": [{"sketch": "by monotonicity", "citations": ["M1", "M999"]}],
        "Tactics": [{"tactics": text} for text in tactics],
        "Fillings": [item if isinstance(item, Reply) else {"fillings": item} for item in fillings],
        "Critique": [critique or create_critique("retry")],
    }
