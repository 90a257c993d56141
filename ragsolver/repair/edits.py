"""Text edits to the steps of a tactic proof that keep its indentation valid."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import indent

from ragsolver.lean.protocol import StepPosition
from ragsolver.search.engine import Search, format_branches
from ragsolver.search.proof_state import Hole
from ragsolver.support.deadline import Deadline


@dataclass(frozen=True)
class Edit:
    """Replaces the characters from `start` to `end` with `text`, which starts in column 0."""

    start: int
    end: int
    text: str

    def apply_to(self, text: str) -> str:
        line_prefix = text[text.rfind("\n", 0, self.start) + 1 : self.start]
        replacement = self.text
        if "\n" in replacement and line_prefix.rstrip().endswith(";"):
            replacement = "(" + indent(replacement, " ")[1:] + ")"
        replacement = replacement.replace("\n", "\n" + " " * len(line_prefix))
        return text[: self.start] + replacement + text[self.end :]


def apply_edits(text: str, edits: Iterable[Edit]) -> tuple[str, bool]:
    """Return the edited text, and whether all `edits` were applied.

    Edits are applied last first, which preserves offsets. Only one is applied to each line, which
    preserves columns.
    """
    max_offset, applied_all = len(text) + 1, True
    for edit in sorted(edits, key=lambda edit: -edit.end):
        if edit.end < max_offset:
            text, max_offset = edit.apply_to(text), text.rfind("\n", 0, edit.start) + 1
        else:
            applied_all = False
    return text, applied_all


def get_step_heartbeats(deadline: Deadline) -> int:
    """Return the limit of one step of a given proof, in thousands of heartbeats."""
    return max(25_000, int(250 * deadline.timeout_seconds))


def find_holes(search: Search, text: str, start: int = 0) -> list[Hole]:
    """Release all goals, and return the holes of the theorems that end after offset `start`."""
    search.release_states()
    return search.client.find_holes(text, start, get_step_heartbeats(search.client.deadline))


holes = find_holes


def get_step_text(text: str, position: StepPosition, index: int) -> str:
    """Return the step at `index` of the block of `position`, dedented to column 0."""
    start, end = position.steps[index]
    column = start - text.rfind("\n", 0, start) - 1
    return re.sub(rf"\n {{0,{column}}}", "\n", text[start:end])


def replace_steps(position: StepPosition, first_index: int, script: str) -> Edit:
    """Replace the steps from `first_index` to the end of the block with `script`."""
    return Edit(position.steps[first_index][0], position.steps[-1][1], script)


def drop_steps(position: StepPosition, first_index: int, last_index: int) -> Edit:
    """Delete an inclusive range of steps. A block that would be empty becomes `skip`."""
    steps = position.steps
    if last_index + 1 < len(steps):
        return Edit(steps[first_index][0], steps[last_index + 1][0], "")
    return (
        Edit(steps[first_index - 1][1], steps[last_index][1], "")
        if first_index
        else replace_steps(position, 0, "skip")
    )


def fill_hole(text: str, hole: Hole, proofs: list[str]) -> Edit:
    """End the block of `hole` with `proofs`, one for each of its goals."""
    position, script = hole.path[0], "\n".join(format_branches(proofs))
    if not proofs:
        return drop_steps(position, position.step_index, len(position.steps) - 1)
    if position.step_index < len(position.steps):
        return replace_steps(position, position.step_index, script)
    return replace_steps(
        position,
        position.step_index - 1,
        f"{get_step_text(text, position, position.step_index - 1)}\n{script}",
    )
