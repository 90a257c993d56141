"""Finds the Lean in a model's output."""

import re

from ragsolver.syntax import scanner

_FENCE = "```"
_THINKING_END = "</think>"
_OPENING_FENCE = re.compile(r"^[ \t]*```+[ \t]*(\w*)[^\n`]*\n", re.M)
_LEAN_FILE_START = re.compile(
    r"\s*+(?:\Z|@\[|#[a-z]|(?:import|module|public|open|set_option|namespace|section|variable"
    r"|universe|theorem|lemma|example|def|abbrev|instance|structure|class|inductive|mutual|private"
    rf"|protected|noncomputable|axiom|opaque|notation|macro|syntax|local){scanner.WORD_END})"
)
_SORRY = re.compile(r"\bsorry\b")


def _rank_block(code: str, language: str, theorem_name: str | None) -> tuple[bool, ...]:
    theorems = scanner.scan_theorems(code)
    proves_theorem = any(
        f".{theorem_name}".endswith(f".{theorem.name}")
        and not _SORRY.search(theorem.body)
        and theorem.body.split() not in ([], [":="], [":=", "by"])
        for theorem in theorems
    )
    return (
        language.lower().startswith("lean") or not language,
        proves_theorem,
        not _SORRY.search(scanner.mask_comments_and_strings(code)),
        bool(theorems),
    )


def _select_block(
    text: str, visible_text: str, offset: int, theorem_name: str | None
) -> list[tuple[int, int]]:
    """Return the best fenced block from `offset` on, if there is one. The last wins a tie."""
    blocks = []
    while fence := _OPENING_FENCE.search(visible_text, offset):
        start, stop = fence.end(), visible_text.find(_FENCE, fence.end())
        if stop < 0:  # The closing fence is absent, or follows a comment on its line.
            stop = text.find(_FENCE, start) if _FENCE in text[start:] else len(text)
        blocks.append((_rank_block(text[start:stop], fence[1], theorem_name), start, stop))
        offset = stop + len(_FENCE)
    return [max(blocks)[1:]] if blocks else []


def find_lean_spans(text: str, theorem_name: str | None = None) -> list[tuple[int, int]]:
    """Return the spans of `text` that may hold its proof, most likely first.

    A fence in a comment is text, as is one in a string if `text` starts like a Lean file.
    """
    if _FENCE not in text and _THINKING_END not in text:
        return [(0, len(text))]
    visible_text = scanner.mask_comments_and_strings(text)
    starts_as_lean = bool(_LEAN_FILE_START.match(visible_text))
    start = 0
    if _THINKING_END in (visible_text if starts_as_lean else text):
        start, starts_as_lean = text.rindex(_THINKING_END) + len(_THINKING_END), False
    if not starts_as_lean:
        visible_text = text[:start] + scanner.mask_comments_in_prose(text[start:])
    first_fence = visible_text.find(_FENCE, start)
    if first_fence < 0:
        earlier_blocks = _select_block(text, text, 0, theorem_name) if start else []
        spans = [(start, len(text)), *earlier_blocks]
        return spans if text[start:].strip() else spans[::-1]
    blocks = _select_block(text, visible_text, start, theorem_name)
    if not text[start:first_fence].strip():
        return blocks or [(start, len(text))]
    # The text may continue a prompt that opened the fence.
    continuation = (start, first_fence)
    is_unpaired = visible_text.count(_FENCE, start) % 2 == 1
    has_language = text[first_fence + len(_FENCE) : first_fence + len(_FENCE) + 1].isalpha()
    if starts_as_lean or (is_unpaired and not has_language) or not blocks:
        return [continuation, *blocks, (start, len(text))]
    return blocks if has_language else [*blocks, continuation]


def extract_lean(text: str, theorem_name: str | None = None) -> str:

    return text[slice(*find_lean_spans(text, theorem_name)[0])]
