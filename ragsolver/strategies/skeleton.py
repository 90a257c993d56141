"""A proof with holes, and the methods that close them. Proved goals are shared by all stages."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from ragsolver.errors import JobError
from ragsolver.repair import edits
from ragsolver.repair.holes import HoleFinder
from ragsolver.search.engine import Search
from ragsolver.strategies import lemma_extraction
from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.lemma_extraction import OpenGoal
from ragsolver.strategies.stages import disprove, prover
from ragsolver.syntax.migrations import migrate_syntax
from ragsolver.syntax.scanner import mask_comments_and_strings
from ragsolver.syntax.source_map import MappedSource

_MAX_PASSES, _MAX_OPEN_GOALS = 12, 40
# The outline does not descend into a proof, so this is matched within the bodies that it gives.
_SORRY_TERM = re.compile(r"(?<=:=)\s*(?=sorry\b)")
type LemmaStrategy = Callable[[ProblemContext], Iterator[Candidate]]


class Skeleton:
    def __init__(self, context: ProblemContext, code: str) -> None:
        self._context, statement = context, context.require_statement()
        self._hole_finder = HoleFinder(context.checker, statement, statement.imports)
        has_mathlib = bool(context.checker.environment.root_imports)
        self.text = self._convert_sorry_terms(migrate_syntax(code, has_mathlib=has_mathlib)[0])
        self.open_goals: list[OpenGoal] = []
        self.error = ""
        """The error of the text as a whole, if it has one that no hole accounts for."""

    @property
    def _search(self) -> Search:
        return self._context.get_search(self._context.require_statement().imports)

    def _convert_sorry_terms(self, text: str) -> str:
        """Turn each `:= sorry` of an editable proof into `:= by sorry`, which is a hole."""
        masked_text = mask_comments_and_strings(text)
        bodies = (
            theorem.outline.body for theorem in self._hole_finder.list_editable_theorems(text)
        )
        matches = (m for b in bodies for m in _SORRY_TERM.finditer(masked_text, b.start, b.stop))
        replacements = ((*match.span(), f" by{match[0]} ") for match in matches)
        return MappedSource(text).replace_ranges(replacements).text

    def _record_proof(self, open_goal: OpenGoal, script: str) -> None:
        self._search.proofs[open_goal.goal] = script
        if open_goal.printed.text not in self._context.shared.proved_goals:
            self._context.shared.proved_goals.append(open_goal.printed.text)

    def _run_pass(self) -> bool:
        """Fill the holes whose goals are proved, and return whether there were any."""
        search, hole_edits = self._search, []
        previous_goals = {open_goal.goal: open_goal for open_goal in self.open_goals}
        open_goals = {}
        for hole in self._hole_finder.find_holes(search, self.text):
            if all(goal in search.proofs for goal in hole.goals):
                proofs = [search.proofs[goal] for goal in hole.goals]
                hole_edits.append(edits.fill_hole(self.text, hole, proofs))
            for goal in (goal for goal in hole.goals if goal not in search.proofs):
                printed, header = search.client.print_goal(goal), self.text[: hole.command_start]
                open_goal = open_goals[goal] = OpenGoal(goal, printed, header, hole.message)
                if previous := previous_goals.get(goal):
                    open_goal.error, open_goal.is_false = previous.error, previous.is_false
        self.open_goals = list(open_goals.values())[:_MAX_OPEN_GOALS]
        edited_text = edits.apply_edits(self.text, hole_edits)[0]
        self.text = lemma_extraction.insert_lemmas(self._context, edited_text)
        return bool(hole_edits)

    def fill_proved_holes(self) -> Candidate | None:
        """Update `text` and `open_goals`. Return the text as a candidate if it is a valid proof."""
        context = self._context
        context.deadline.raise_if_expired()
        try:
            with context.deadline.start_subdeadline(0.5, 120):
                for _ in range(_MAX_PASSES):
                    if not self._run_pass():
                        break
        except JobError as error:
            self.open_goals, self.error = [], MappedSource(self.text).describe_error(error)
            return None
        context.trace.add_event("attempt", open_goals=[g.printed.text for g in self.open_goals])
        candidate = Candidate(self.text)
        if not self.open_goals and context.is_valid_proof(self.text):
            return candidate
        self.error = "" if self.open_goals else context.check_candidate(candidate).message or ""
        return None

    def _prove_by_search(self, effort: int) -> Candidate | None:
        context = self._context
        for open_goal in self.open_goals:
            if not context.shared.search or not context.shared.search.client.is_alive:
                break  # The states of the goals were lost with the elaborator.
            with context.limit_subtask_time(), suppress(JobError):
                heartbeats = int(effort * context.deadline.timeout_seconds)
                if proof := self._search.prove_goal(open_goal.goal, heartbeats):
                    self._record_proof(open_goal, proof)
        return self.fill_proved_holes()

    def try_script(self, open_goal: OpenGoal, script: str) -> None:
        """Record `script` if it closes `open_goal`, which the last pass must have produced."""
        with self._context.limit_subtask_time(), suppress(JobError):
            client, script = self._search.client, open_goal.printed.script_prefix + script
            heartbeats = 4 * edits.get_step_heartbeats(client.deadline)
            result = client.run_tactic(
                open_goal.goal, script, heartbeats, close=True, include_error=True
            )
            open_goal.error = result.error
            if result.goals == []:
                self._record_proof(open_goal, script)

    def prove_as_lemma(self, open_goal: OpenGoal, *strategies: LemmaStrategy) -> bool:
        """Run each strategy on `open_goal` as a problem. Return whether the goal is proved."""
        if open_goal.goal in self._search.proofs:
            return True
        if open_goal.is_false or not (
            lemma_context := lemma_extraction.create_lemma_context(self._context, open_goal)
        ):
            return False
        for strategy in strategies:
            self._context.deadline.raise_if_expired()
            with closing(strategy(lemma_context)) as candidates:  # type: ignore[type-var]
                for candidate in candidates:
                    status = lemma_context.check_candidate(candidate).status
                    if status == "disproved":
                        open_goal.is_false, open_goal.error = True, "this goal is false"
                        return False
                    if status == "proved":
                        script = lemma_extraction.store_lemma(
                            lemma_context, open_goal, candidate.proof
                        )
                        self._record_proof(open_goal, open_goal.printed.script_prefix + script)
                        return True
        return False

    def close_holes(self, effort: int) -> Candidate | None:
        """Try the text's own steps, then the search, then the prover on the first open goals."""
        if (candidate := self.fill_proved_holes()) or not self.open_goals:
            return candidate
        candidate = self._prove_by_search(effort)
        if candidate or not (self._context.resources.prover and self.open_goals):
            return candidate
        settings = self._context.configuration.prover
        for open_goal in self.open_goals[: settings.holes]:
            self.prove_as_lemma(
                open_goal,
                create_disproof_strategy(effort),
                lambda lemma_context: prover.sample_proofs(lemma_context, settings.hole_samples),
            )
        return self.fill_proved_holes()


def create_disproof_strategy(effort: int) -> LemmaStrategy:
    """Return a strategy that runs `disprove`, so that no tokens are spent on a false goal."""

    def generate_disproofs(lemma_context: ProblemContext) -> Iterator[Candidate]:
        with lemma_context.limit_subtask_time():
            candidates = list(disprove.generate_candidates(lemma_context, effort))
        yield from candidates

    return generate_disproofs
