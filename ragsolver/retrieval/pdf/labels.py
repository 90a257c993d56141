"""Recognizes the labels that begin problems and solutions: `Problem 3.`, `A2.`, `Solución:`."""

import re
from dataclasses import dataclass
from typing import Literal

from ragsolver.retrieval.pdf.config import LabelWords
from ragsolver.retrieval.pdf.parser.messages import Row

_ITEM = r"(?P<item>(?-i:(?:\d{4}/)?(?:[A-Z]{1,3}[-–]?)?\d{1,4}(?:[./-]\d{1,3}){0,3}[a-z]?))(?!\w)"
_END = r"(?P<end> ?(?:[.:)—–]-?|-(?= )|(?=[(\[])|$))"
_SECTION = r"(?:§ ?[\d.]+ |\d+(?:\.\d+)*\.? (?=\D))?"
_BRACKETED_NUMBER = re.compile(r"\((\d{1,3}(?:\.\d{1,3})*)[,)]")
_BARE_NUMBER = re.compile(
    r"(?P<item>(?:[A-Z]{1,2}[-–]?)?\d{1,3}(?:\.\d{1,3}){0,2})(?P<end>\.-|[.)])?(?: |$)"
)


@dataclass(frozen=True)
class Label:
    # `answer` names its problem, as in "Solution to Problem 3". The number of a `solution` may be
    # its problem's, or may count the solutions of one problem.
    kind: Literal["problem", "number", "solution", "answer"]
    item: str
    # The rest of the row.
    rest: str


def normalize_item(item: str) -> str:
    return re.sub("[-–]", "", item)


def split_item(item: str) -> tuple[str, int]:
    """Return the series and the number of `item`: ("A", 3) for A3, and ("2.", 14) for 2.14."""
    match = re.fullmatch(r"(.*?)(\d+)[a-z]?", normalize_item(item))
    return (match[1], int(match[2])) if match else (item, 0)


class LabelParser:
    def __init__(self, words: LabelWords, body_size: float) -> None:
        """`body_size` is the font size of body text."""
        self.body_size = body_size

        def compile_pattern(text: str) -> re.Pattern[str]:
            return re.compile(text, re.IGNORECASE)

        problem = rf"(?:{words.problem})(?![^\W\d]):? ?(?:(?:#|n[o°º]\.?) ?)?"
        solution = rf"(?:{words.solution})(?![^\W\d])"
        preposition = f"(?:{words.of}) "
        self._problem_pattern = compile_pattern(
            f"{_SECTION}{problem}(?:{_ITEM}|{words.statement})?{_END}?"
        )
        self._answer_pattern = compile_pattern(
            f"{_SECTION}{solution} (?:(?:{preposition})?{problem}|{preposition}){_ITEM}{_END}?"
        )
        self._solution_pattern = compile_pattern(f"{solution}(?: {_ITEM})?{_END}?")
        self.problems, self.solutions, self.contents, self.ignored = (
            compile_pattern(rf"\b(?:{word})\b")
            for word in (words.problems, words.solutions, words.contents, words.ignored)
        )

    def parse_label(self, row: Row) -> Label | None:
        text = row.text
        is_prominent = row.bold or row.size > 1.05 * self.body_size
        is_emphasized = is_prominent or row.italic
        # A lower-case word continues a sentence from the line before.
        if not text[:1].islower():
            if (match := self._answer_pattern.match(text)) and (
                is_emphasized or match["end"] is not None
            ):
                return Label("answer", match["item"], text[match.end() :].strip())
            if (match := self._problem_pattern.match(text)) and (
                match["end"] is not None or (is_prominent and (match["item"] or ":" in match[0]))
            ):
                rest = text[match.end() :].strip()
                bracketed_match = _BRACKETED_NUMBER.match(rest)
                return Label(
                    "problem",
                    match["item"] or (bracketed_match[1] if bracketed_match else ""),
                    rest,
                )
            if (match := self._solution_pattern.match(text)) and (
                is_prominent or match["end"] is not None
            ):
                return Label("solution", match["item"] or "", text[match.end() :].strip())
        if (match := _BARE_NUMBER.match(text)) and (
            match["end"] or (row.bold and not match["item"].isdigit())
        ):
            return Label("number", match["item"], text[match.end() :])
        return None
