"""Small rewrites of one failing tactic step."""

import re
from collections.abc import Callable, Iterator

from ragsolver.lean.messages import classify_error, parse_unknown_identifier
from ragsolver.syntax import scanner

_MULTIPLE_LOCATIONS = re.compile(
    r"\b((?:simp|norm_num)(?: only)?(?: \[[^]]*\])? at)((?: [\w'⊢]+){2,})"
)
_MULTILINE_LIST = re.compile(r"\[[^]\n]*\n[^]]*\]")


def wrap_in_try(tactic: str) -> str:
    """Return `(try tactic)`. Lists go on one line, since `try` shifts the tactic's column."""
    joined = _MULTILINE_LIST.sub(lambda match: scanner.normalize_source(match[0]), tactic.strip())
    return f"(try {joined})"


def split_locations(step: str) -> str:
    """Split `simp at a b`, which fails if simplifying `a` closes the goal, by location."""
    return _MULTIPLE_LOCATIONS.sub(
        lambda match: " <;> ".join(wrap_in_try(f"{match[1]} {name}") for name in match[2].split()),
        step,
    )


def compile_name_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern for `name` as a whole identifier, or before a projection such as `.mp`."""
    return re.compile(rf"(?<![\w.']){re.escape(name)}(?:{scanner.WORD_END}|(?=\.(?:mpr?\b|\d)))")


def generate_step_variants(
    step: str, message: str, suggest_names: Callable[[str], list[str]]
) -> Iterator[str]:
    """Yield rewrites of `step`, which failed with the error `message`."""
    # A name without `_` or `.` is a hypothesis that was dropped, not a lemma.
    if (unknown_name := parse_unknown_identifier(message)) and re.search("[_.]", unknown_name):
        namespace, _, last_component = unknown_name.rpartition(".")
        pattern = compile_name_pattern(unknown_name)
        uses_dot_notation = not pattern.search(step)
        if uses_dot_notation:
            pattern = re.compile(rf"(?<![\w']){re.escape(last_component)}{scanner.WORD_END}")
        for name in suggest_names(unknown_name):
            name = name.removeprefix(f"{namespace}.") if uses_dot_notation else name
            yield pattern.sub(name.replace("\\", ""), step)
        # In a list of lemmas, the unknown one may be unnecessary.
        item = rf"(?:← ?)?{pattern.pattern}"
        yield re.sub(rf"{item}\s*,\s*|,\s*{item}(?=\s*\])|(?<=\[){item}(?=\])", "", step)
    if classify_error(message) == "no_goals":
        yield split_locations(step)
    tactics = step.split("<;>")
    if len(tactics) > 1 and "\n" not in tactics[0].strip():
        yield " <;> ".join(map(wrap_in_try, tactics))
