"""What a stage is given: the problem, its checker and trace, and the results of earlier stages."""

from collections.abc import Generator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from ragsolver.checking import candidate as candidates
from ragsolver.checking.checker import Checker
from ragsolver.checking.statement import Statement
from ragsolver.lean.messages import parse_unknown_identifier
from ragsolver.lean.protocol import CommandOutline
from ragsolver.lean.worker_set import Imports
from ragsolver.models.messages import Message
from ragsolver.models.prompt_formats import Diagnostic
from ragsolver.records import Problem, Verdict
from ragsolver.search.proof_state import ProofStateClient
from ragsolver.strategies.citations import CitationTracker
from ragsolver.strategies.resources import StageResources
from ragsolver.syntax.scanner import format_imports
from ragsolver.syntax.source_map import render_lean_file
from ragsolver.trace import Trace

if TYPE_CHECKING:
    from ragsolver.search.engine import Search


@dataclass(frozen=True)
class Candidate:
    proof: str
    negate: bool = False
    attempt: int | None = field(default=None, compare=False)
    stage: str | None = field(default=None, compare=False)
    """The stage that is credited with the proof, if it is not the running one."""


@dataclass
class FailedSample:
    code: str
    history: list[Message]
    order: int
    diagnostics: list[Diagnostic] | None = None


@dataclass
class StageResult:
    """The fields of `Result` that stages set. None leaves a field at its default."""

    samples: int | None = None
    samples_proved: int | None = None
    error_types: list[str] = field(default_factory=list)
    unknown_names: list[str] = field(default_factory=list)
    second_search: Literal["used", "unused"] | None = None
    claims_proof: bool | None = None
    redistributable: bool | None = None
    """False if the proof contains text of a source that may not be passed on."""

    def add_unknown_name(self, name: str) -> None:
        if name not in self.unknown_names:
            self.unknown_names.append(name)

    def add_error_type(self, error_type: str) -> None:
        if error_type not in self.error_types:
            self.error_types.append(error_type)


@dataclass
class SharedStageState:
    """What the stages share, also with the contexts of a problem's lemmas."""

    search: Search | None = None
    lemmas: dict[str, str] = field(default_factory=dict)
    proved_goals: list[str] = field(default_factory=list)
    repair_inputs: set[str] = field(default_factory=set)
    """The samples that repair has been run on."""
    query_count: int = 0
    result: StageResult = field(default_factory=StageResult)


def _escape_comment(text: str) -> str:
    return text.replace("/-", "/ -").replace("-/", "- /")


@dataclass
class ProblemContext:
    checker: Checker
    problem: Problem
    statement: Statement | None
    trace: Trace
    resources: StageResources = field(default_factory=StageResources)
    shared: SharedStageState = field(default_factory=SharedStageState)

    def __post_init__(self) -> None:
        self.deadline, self.configuration = self.checker.deadline, self.resources.configuration
        self.citations = CitationTracker(self)
        self.verdicts: dict[Candidate, Verdict] = {}
        self.failed_samples: dict[str, FailedSample] = {}
        """The prover's failed samples, by their code."""

    def require_statement(self) -> Statement:
        assert self.statement, "only `repair` works on a file with no problem"
        return self.statement

    def render_prompt_file(self, *comments: str) -> str:
        """Return the problem as a file up to the `:=`, with `comments` before the theorem."""
        statement = self.require_statement()
        theorem, informal = statement.theorem.text, self.problem.informal.strip()
        informal = informal.removeprefix("/--").removesuffix("-/").strip()
        notes = [f"/-\n{_escape_comment(comment)}\n-/\n" for comment in comments if comment]
        if informal and not theorem.startswith(("/--", "open", "set_option", "mutual")):
            notes.append(f"/-- {_escape_comment(informal)}-/\n")
        body = "".join([statement.header.text, *notes, theorem])
        return render_lean_file(format_imports(statement.written_imports), body).rstrip()

    def outline_text(self, text: str, start: int = 0) -> list[CommandOutline]:
        return self.checker.outline_text(self.require_statement().imports, text, start)

    def attach_proof(self, model_output: str) -> str:
        """Return the proof in `model_output` under the problem's own header and statement."""
        statement = self.require_statement()
        return candidates.attach_proof_to_statement(statement, model_output, self.outline_text)

    def get_search(self, imports: Imports) -> Search:
        """Return the search that all stages share, so that no goal is tried twice."""
        from ragsolver.search.engine import Search  # Imports SymPy, which `verify` does not need.

        create_client = partial(ProofStateClient, self.checker.workers, imports, self.deadline)
        if self.shared.search is None:
            uses_premises = "premises" in self.configuration.retrieval
            select_premises = self._select_premise_names if uses_premises else None
            self.shared.search = Search(create_client(), select_premises)
        elif not self.shared.search.client.is_alive:
            self.shared.search.attach_client(create_client())
        return self.shared.search

    def _select_premise_names(self, goal: str) -> list[str]:
        return [citation.chunk.name for citation in self.citations.retrieve_premises(goal)]

    def generate_repairs(
        self, proof: str, *, is_lean_file: bool = False
    ) -> Generator[tuple[str, str]]:
        """Yield candidates, each as the complete file before and after the repair."""
        from ragsolver.repair.engine import RepairContext, generate_repairs

        context = RepairContext(
            self.checker, self.get_search, self.citations.suggest_names, self.trace
        )
        return generate_repairs(context, self.statement, proof, is_lean_file=is_lean_file)

    def limit_subtask_time(self) -> AbstractContextManager[None]:
        """Limit the time of one check, repair or hole, in a stage that has many."""
        return self.deadline.start_subdeadline(0.25, 60)

    def check_candidate(self, candidate: Candidate) -> Verdict:
        if candidate not in self.verdicts:
            verdict = self.checker.check_proof(
                self.problem, candidate.proof, negate=candidate.negate, is_lean_file=True
            )
            self.trace.add_event(
                "check",
                proof=candidate.proof,
                status=verdict.status,
                reason=verdict.reason,
                message=verdict.message,
            )
            if name := parse_unknown_identifier(verdict.message or ""):
                self.shared.result.add_unknown_name(name)
            self.verdicts[candidate] = verdict
        return self.verdicts[candidate]

    def is_valid_proof(self, code: str) -> bool:
        """Check a model's proof, which may loop, in a fraction of the time."""
        self.deadline.raise_if_expired()
        with self.deadline.start_subdeadline(0.5, 120):
            return self.check_candidate(Candidate(code)).status == "proved"

    def close(self) -> None:
        if self.shared.search:
            self.shared.search.release_states()
