"""Prints a `Term` as Lean text that elaborates to the same term."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ragsolver.search.terms import Term

BINDERS = ("∀", "∃", "fun")
RELATION_PRECEDENCE, MAX_PRECEDENCE = 50, 1024
INFIX_PRECEDENCES = {
    "↔": (20, 21, 21), "→": (25, 26, 25), "∨": (30, 31, 30), "∧": (35, 36, 35),
    "+": (65, 65, 66), "-": (65, 65, 66), "++": (65, 65, 66), "*": (70, 70, 71),
    "/": (70, 70, 71), "%": (70, 70, 71), "\\": (70, 71, 71), "^": (75, 76, 75),
    **dict.fromkeys("=≠<≤∣∈", (RELATION_PRECEDENCE, 51, 51)),
}  # fmt: skip
"""The precedence of each operator, and the minimum for its left and its right operand."""
_TYPE_NOTATIONS = {"Real": "ℝ", "Complex": "ℂ"}


def _format_type(term: Term) -> str:
    return _TYPE_NOTATIONS.get(term.type, term.type)


def _has_inferable_type(term: Term) -> bool:
    """Whether Lean infers the type of `term` from its text, with no expected type."""
    if term.head in ("^", "neg", "inv"):
        return _has_inferable_type(term.args[0])
    if term.head in ("+", "-", "*", "/", "%"):
        return any(map(_has_inferable_type, term.args))
    return term.head[0] != "#" and term.head != "List.nil"


def _format_with_ascription(term: Term) -> str:
    return f"({format_term(term, 0, has_expected_type=True)} : {_format_type(term)})"


def format_term(term: Term, min_precedence: int = 0, has_expected_type: bool = False) -> str:
    """Return the text of `term`, in parentheses if its precedence is below `min_precedence`.

    `has_expected_type` says that the context determines the type, so no ascription is needed.
    """
    head, args = term.head, term.args
    if not has_expected_type and term.type != "Nat" and not _has_inferable_type(term):
        return _format_with_ascription(term)
    if head in INFIX_PRECEDENCES:
        precedence, left_minimum, right_minimum = INFIX_PRECEDENCES[head]
        is_comparison = precedence == RELATION_PRECEDENCE and head != "∈"
        is_operation = precedence > RELATION_PRECEDENCE
        is_left_typed = is_operation or (is_comparison and _has_inferable_type(args[1]))
        left = format_term(args[0], left_minimum, is_left_typed)
        right = format_term(args[1], right_minimum, is_comparison or (is_operation and head != "^"))
        text = f"{left} {head} {right}"
    elif head in BINDERS:
        separator = " =>" if head == "fun" else ","
        precedence = 0
        text = f"{head} {args[0].name} : {_format_type(args[0])}{separator} {args[1]}"
    elif head == "cast":
        operand = args[0] if args[0].head[0] == "$" else _format_with_ascription(args[0])
        return f"({operand} : {_format_type(term)})"
    elif head == "neg":
        precedence, text = 65, f"-{format_term(args[0], 75, has_expected_type=True)}"
    elif head == "inv":
        return f"{format_term(args[0], MAX_PRECEDENCE, has_expected_type=True)}⁻¹"
    elif head == "¬":
        precedence, text = 40, f"¬{args[0].argument_text}"
    elif head == "Singleton.singleton":
        return f"({{{args[0]}}} : {_format_type(term)})"
    elif head == "abs" and args:
        precedence, text = MAX_PRECEDENCE - 1, f"|{args[0]}|"
    else:
        precedence = MAX_PRECEDENCE - 1 if args else MAX_PRECEDENCE
        function = "_" if head[0] == "?" else head.lstrip("$#")
        text = " ".join([function, *(arg.argument_text for arg in args)])
    return text if precedence >= min_precedence else f"({text})"
