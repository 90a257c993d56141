"""Model-free repair: edits a proof at the steps that fail, with the smallest change that works.

Each pass elaborates the whole text, with a hole at each failing step. The step is dropped,
rewritten or replaced by a proof from the search. If all of that fails, the hole is widened. Only
proofs are edited, never statements or definitions.
"""

import re
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from textwrap import indent

from ragsolver.checking.checker import Checker, format_import_header
from ragsolver.checking.statement import Statement
from ragsolver.errors import JobError
from ragsolver.lean.messages import classify_error, parse_unknown_identifier
from ragsolver.lean.protocol import StepPosition
from ragsolver.lean.worker_set import Imports
from ragsolver.repair import edits
from ragsolver.repair.edits import Edit
from ragsolver.repair.holes import HoleFinder, Theorem
from ragsolver.repair.step_variants import compile_name_pattern, generate_step_variants
from ragsolver.search.engine import Search
from ragsolver.search.goal import Goal
from ragsolver.search.proof_state import Hole
from ragsolver.syntax import scanner
from ragsolver.syntax.migrations import migrate_syntax
from ragsolver.syntax.source_map import get_error_offset, render_lean_file
from ragsolver.trace import Trace

_MAX_PASSES = 40
# The heartbeats of one search, in thousands for each second of the timeout. Seconds beyond
# `_MAX_BUDGET_SECONDS` add none, so a longer timeout is spent on more holes.
_INNER_STEP_EFFORT, _LAST_STEP_EFFORT, _WHOLE_THEOREM_EFFORT = 35, 250, 1500
_MAX_BUDGET_SECONDS = 60


def _exceeds_step_limit(hole: Hole) -> bool:
    return classify_error(hole.message) == "resource_limit"


@dataclass(frozen=True)
class RepairContext:
    checker: Checker
    get_search: Callable[[Imports], Search]
    suggest_names: Callable[[Imports, str], list[str]]
    """Returns existing names for an unknown one, in order of likelihood."""
    trace: Trace


class _ProofRepair:
    def __init__(
        self, context: RepairContext, statement: Statement | None, imports: Imports, text: str
    ) -> None:
        self.context, self.imports, self.text = context, imports, text
        self.hole_finder = HoleFinder(context.checker, statement, imports)
        self.deadline = context.checker.deadline
        self._rewritten_steps: set[str] = set()

    @property
    def search(self) -> Search:
        return self.context.get_search(self.imports)

    def _get_step_text(self, position: StepPosition, index: int) -> str:
        return edits.get_step_text(self.text, position, index)

    def _prove_goal(self, goal: Goal, effort: int) -> str | None:
        return self.search.prove_goal(
            goal, int(effort * min(self.deadline.timeout_seconds, _MAX_BUDGET_SECONDS))
        )

    def _close_hole(self, hole: Hole, effort: int) -> Edit | None:
        proofs = []
        for goal in hole.goals:
            if not (proof := self._prove_goal(goal, effort)):
                return None
            proofs.append(proof)
        return edits.fill_hole(self.text, hole, proofs)

    def _rewrite_step(self, hole: Hole) -> Edit | None:
        """Drop the failing step if it makes no progress, or replace it with a working variant."""
        position = hole.path[0]
        step = self._get_step_text(position, position.step_index)
        if classify_error(hole.message) == "no_progress" and "<;>" not in step:
            return edits.drop_steps(position, position.step_index, position.step_index)
        must_close = position.step_index == len(position.steps) - 1 and len(hole.goals) == 1
        if step in self._rewritten_steps and _exceeds_step_limit(hole):
            # The variant succeeded only above the limit of a pass, which never gets beyond it.
            return Edit(*position.steps[position.step_index], step) if must_close else None
        # Names are many, so each gets a smaller limit than the few other variants.
        factor = 0.25 if parse_unknown_identifier(hole.message) else 4
        heartbeats = int(edits.get_step_heartbeats(self.deadline) * factor)
        suggest_names = partial(self.context.suggest_names, self.imports)
        for variant in dict.fromkeys(generate_step_variants(step, hole.message, suggest_names)):
            if variant != step:
                result = self.search.client.run_tactic(
                    hole.goals[0], variant, heartbeats, close=must_close
                )
                if result.goals is not None:
                    self._rewritten_steps.add(variant)
                    return Edit(*position.steps[position.step_index], variant)
        return None

    def _widen_hole(self, hole: Hole) -> Edit | None:
        """Drop the failing step, or else the steps before it, or else the enclosing step."""
        position = hole.path[0]
        if position.step_index + 1 < len(position.steps):
            return edits.drop_steps(position, position.step_index, position.step_index)
        first_index = position.step_index
        while first_index and not self._get_step_text(position, first_index - 1).startswith(
            ("have", "intro", "obtain")
        ):
            first_index -= 1
        if first_index < position.step_index:
            return edits.replace_steps(position, first_index, "sorry")
        if len(hole.path) == 1:
            return None
        outer_position = hole.path[1]
        if self._get_step_text(outer_position, outer_position.step_index).startswith("have"):
            return edits.drop_steps(
                outer_position, outer_position.step_index, outer_position.step_index
            )
        return edits.replace_steps(outer_position, outer_position.step_index, "sorry")

    def _choose_edit(self, hole: Hole) -> Edit | None:
        position = hole.path[0]
        if not hole.goals:
            return edits.fill_hole(self.text, hole, [])
        has_failed_step = position.step_index < len(position.steps) and hole.message != "sorry"
        is_last = position.step_index + 1 >= len(position.steps)
        effort = _LAST_STEP_EFFORT if is_last else _INNER_STEP_EFFORT
        if not has_failed_step:
            edit = self._close_hole(hole, effort)
        elif _exceeds_step_limit(hole):
            # A slow step would be elaborated again in every pass, so a new proof is preferred.
            edit = self._close_hole(hole, effort) or self._rewrite_step(hole)
        else:
            edit = self._rewrite_step(hole) or self._close_hole(hole, effort)
        return edit or self._widen_hole(hole)

    def _replace_unparsed_text(self, error: JobError) -> bool:
        """Replace text that fails outside any step with `sorry`. Return whether `text` changed."""
        error_offset = get_error_offset(self.text, error)
        masked_text = scanner.mask_comments_and_strings(self.text)
        for theorem in self.hole_finder.list_editable_theorems(self.text):
            body_start, body_stop = theorem.outline.body.start, theorem.outline.body.stop
            # An error at the end of a theorem is reported at the next token.
            next_token = len(masked_text) - len(masked_text[body_stop:].lstrip())
            if not error.line or not body_start <= error_offset <= next_token:
                continue
            line_start = masked_text.rfind("\n", 0, error_offset) + 1
            block = re.compile(r"( +)\S.*(?:\n(?:\1 .*| *$))*", re.M).match(masked_text, line_start)
            if (
                block
                and line_start > body_start
                and error.reason == "syntax"
                and block[0].strip() != "sorry"
            ):
                edit = Edit(block.end(1), line_start + len(block[0].rstrip()), "sorry")
                self.text = edit.apply_to(self.text)
                return True
            previous_text, self.text = self.text, _replace_body(self.text, theorem, "sorry")
            return self.text != previous_text
        return False

    def _rename_unknown_names(self, holes: list[Hole]) -> bool:
        """Replace all uses of each unknown name by its successor with `₀`, if it has one."""
        previous_text = self.text
        unknown_names = filter(None, (parse_unknown_identifier(hole.message) for hole in holes))
        for name in dict.fromkeys(name for name in unknown_names if "_" in name):
            if self.context.suggest_names(self.imports, name)[:1] == [f"{name}₀"]:
                self.text = compile_name_pattern(name).sub(r"\g<0>₀", self.text)
        return self.text != previous_text

    def repair_holes(self) -> bool:
        """Edit `text` until it has no hole, and return whether that succeeded."""
        for _ in range(_MAX_PASSES):
            try:
                holes = self.hole_finder.find_holes(self.search, self.text)
            except JobError as error:
                if self.deadline.remaining_seconds > 0 and self._replace_unparsed_text(error):
                    continue
                return False
            if self._rename_unknown_names(holes):
                continue
            hole_edits, closes_all_holes = [], True
            try:
                for hole in holes:
                    if not (edit := self._choose_edit(hole)):
                        return False
                    self.context.trace.add_event(
                        "attempt", error=hole.message[:200], edit=edit.text
                    )
                    hole_edits.append(edit)
                    ends_block = edit.end == hole.path[0].steps[-1][1]
                    closes_all_holes &= not hole.goals or (
                        ends_block and edit.text not in ("", "sorry")
                    )
            except JobError:
                if self.deadline.is_expired:
                    return False
                closes_all_holes = False
            self.text, applied_all = edits.apply_edits(self.text, hole_edits)
            if closes_all_holes and applied_all:
                return True
        return False

    def reprove_last_theorem(self, text: str) -> bool:
        """Set `self.text` to `text` with a new proof of its last theorem, if one is found."""
        try:
            if not (theorems := self.hole_finder.list_editable_theorems(text)):
                return False
            theorem = theorems[-1]
            sketch = _replace_body(text[: theorem.command.stop], theorem, "sorry")
            holes = self.search.client.find_holes(sketch, theorem.outline.body.start)
            proof = self._prove_goal(holes[0].goals[0], _WHOLE_THEOREM_EFFORT) if holes else None
        except JobError:
            return False
        self.text = _replace_body(text, theorem, proof or "")
        return bool(proof)


def _replace_body(text: str, theorem: Theorem, tactics: str) -> str:
    body, start = theorem.outline.body, theorem.outline.start
    line = text[text.rfind("\n", 0, start) + 1 : body.start]
    block = indent(tactics, " " * (len(line) - len(line.lstrip()) + 2))
    return f"{text[: body.start]} := by\n{block}{text[body.stop :]}"


def generate_repairs(
    context: RepairContext, statement: Statement | None, proof: str, *, is_lean_file: bool = False
) -> Generator[tuple[str, str]]:
    """Yield candidates, each as the complete file before and after the repair."""
    checker = context.checker
    try:
        reading = next(checker.generate_readings(statement, proof, is_lean_file=is_lean_file))
        imports = checker.resolve_imports(statement, reading.modules)
        has_mathlib = bool(checker.environment.root_imports)
        migrated_text = migrate_syntax(reading.source.text, has_mathlib=has_mathlib)[0]
        repair = _ProofRepair(context, statement, imports, migrated_text)
        list_theorems = repair.hole_finder.list_editable_theorems
        if not (theorem_count := len(list_theorems(migrated_text))):
            return
        render_file = partial(render_lean_file, format_import_header(statement, reading, imports))

        def keeps_theorems() -> bool:
            """The verdict on a bare file covers all its theorems, so none may be removed."""
            return bool(statement) or len(list_theorems(repair.text)) == theorem_count

        # The caller's check of this candidate falls within the same limit.
        with checker.deadline.limit_elapsed_fraction(0.85), suppress(JobError):
            if repair.repair_holes() and keeps_theorems():
                yield render_file(reading.source.text), render_file(repair.text)
        if repair.reprove_last_theorem(migrated_text) and keeps_theorems():
            yield render_file(reading.source.text), render_file(repair.text)
    except JobError:
        return
