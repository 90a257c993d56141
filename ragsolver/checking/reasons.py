"""The groups under which a summary lists the reasons for `rejected`."""

from ragsolver.lean import messages

_GROUPS = {
    "cheat": (
        *("axiom", "native_evaluation", "changed_statement"),
        *("metaprogram", "unsafe_option", "kernel", "bad_terms"),
    ),
    "incomplete": ("sorry", "missing_theorem", "no_proof", "truncated"),
    "aged": ("unknown_name", "syntax", "no_progress", "no_goals"),
    "does not check": ("elaboration", "unsolved_goals"),
    "limit": ("timeout", "memory", "crash", "too_large", "resource_limit"),
    "not supported": ("import", "own_inductive"),
}


def get_reason_group(reason: str | None, message: str | None = None) -> str:
    if reason == "syntax" and messages.is_unexpected_end(message or ""):
        return "incomplete"
    return next((group for group, reasons in _GROUPS.items() if reason in reasons), "other")
