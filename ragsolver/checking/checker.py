"""The checker: the only Python that says `proved`, and only after the judge has."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ragsolver.checking import candidate
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.candidate import Reading
from ragsolver.checking.statement import (
    Statement,
    get_name_hint,
    negate_statement,
    read_statement,
)
from ragsolver.errors import JobError, LeanRequestError
from ragsolver.lean import messages
from ragsolver.lean.protocol import (
    CheckRequest,
    CommandOutline,
    JudgeRequest,
    JudgeResponse,
    OutlineRequest,
    Span,
)
from ragsolver.lean.worker_set import Imports, WorkerSet
from ragsolver.records import Problem, Status, Verdict, compute_digest
from ragsolver.support.deadline import Deadline
from ragsolver.syntax import scanner
from ragsolver.syntax.source_map import render_lean_file

_BARE_FILE_NOTE = "every theorem in the file is proved; the statements are the file's own"
_MAX_DIFF_WORDS, _MAX_DIFF_CHARACTERS = 2000, 1000


@dataclass(frozen=True)
class AcceptedProof:
    reading: Reading
    imports: Imports
    judgement: JudgeResponse
    skipped_commands: list[Span]


def create_failure_verdict(
    error: JobError, status: Status, statement: Statement | None = None
) -> Verdict:
    return Verdict(
        status="timeout" if error.reason == "timeout" else status,
        reason=error.reason,
        message=error.message,
        statement_updates=statement.updates if statement else [],
    )


def _describe_statement_change(statement: Statement, text: str) -> str:
    """Return the words in which the statement in `text` differs from the problem's."""
    theorems = scanner.scan_theorems(text)
    named = [t for t in theorems if t.name and statement.name.endswith(t.name)] or theorems
    if not named:
        return ""
    expected, actual = (
        signature.split()[:_MAX_DIFF_WORDS]
        for signature in (statement.signature, named[-1].signature)
    )
    changes = "; ".join(
        f"[-{' '.join(expected[a:b])}-] {{+{' '.join(actual[c:d])}+}}"
        for tag, a, b, c, d in difflib.SequenceMatcher(None, expected, actual).get_opcodes()
        if tag != "equal"
    )
    changes = changes.replace("[--] ", "").replace(" {++}", "")[:_MAX_DIFF_CHARACTERS]
    return f". As text, [-problem-] and {{+proof+}}: {changes}" if changes else ""


def _measure_progress(reading: Reading, error: JobError) -> float:
    """Return how far into the proof a reading got. One that reached the judge got furthest."""
    if not error.line:
        return float("inf")
    span, offset = reading.source.find_origin(error)
    return offset if span.label == "proof" else -1


def format_import_header(statement: Statement | None, reading: Reading, loaded: Imports) -> str:
    """Return the imports of the checked file: all that were loaded, and as the user wrote them."""
    if reading.module_header and not set(loaded) - set(reading.modules):
        return reading.module_header
    written = [*statement.written_imports, *reading.modules] if statement else reading.modules
    added = [module for module in loaded if module not in written]
    return scanner.format_imports(dict.fromkeys(added + written))


class Checker:
    """The workers of one thread, with the deadline of the job that they are running."""

    def __init__(
        self, workers: WorkerSet, cache: CheckerCache, deadline: Deadline, may_retry: bool = False
    ) -> None:
        self.workers, self._cache, self.deadline = workers, cache, deadline
        self.environment = workers.environment
        self.may_retry = may_retry
        """Whether the pool runs the job again if it raises `WorkerKilledError`."""

    def elaborate_statement(self, problem: Problem, *, negate: bool = False) -> Statement:
        """Raise `LeanRequestError` if the problem is broken or refused."""
        problem = problem.load_header()
        key = compute_digest("statement", self._describe_problem(problem), negate)
        if (statement := self._cache.get_recent(key)) is None:
            try:
                if negate:
                    original = self.elaborate_statement(problem)
                    statement = negate_statement(self.workers, self.deadline, original)
                else:
                    statement = read_statement(self.workers, self.deadline, problem)
            except LeanRequestError as error:
                if not self._is_reproducible(error):
                    raise
                statement = create_failure_verdict(error, "invalid")
            self._cache.put_recent(key, statement)
        if isinstance(statement, Verdict):
            raise LeanRequestError(statement.reason or "", statement.message or "")
        return statement

    def check_proof(
        self, problem: Problem, proof: str, *, negate: bool = False, is_lean_file: bool = False
    ) -> Verdict:
        """Return the verdict on `proof` as a proof of `problem`, or with `negate` of its negation.

        Unless `is_lean_file` is true, `proof` may be a model's output with Markdown fences.
        """
        problem = problem.load_header(proof)
        limits = self.deadline.timeout_seconds, self.workers.memory_mib
        environment = self.environment.pins.__dict__, self.environment.settings.screen
        key = compute_digest(
            environment, limits, self._describe_problem(problem), proof, negate, is_lean_file
        )
        if verdict := self._cache.get_verdict(key):
            return verdict
        statement: Statement | None = None
        failure_status: Status = "invalid"
        try:
            if problem.statement:
                statement = self.elaborate_statement(problem)
            failure_status = "rejected"
            if statement and negate:
                statement = self.elaborate_statement(problem, negate=True)
            accepted = self.find_accepted_reading(statement, proof, is_lean_file=is_lean_file)
            verdict = self._create_verdict(statement, accepted)
        except JobError as error:
            verdict = create_failure_verdict(error, failure_status, statement)
            if not self._is_reproducible(error):
                return verdict
        self._cache.put_verdict(key, verdict)
        return verdict

    def outline_text(self, imports: Imports, text: str, start: int = 0) -> list[CommandOutline]:
        """Return the commands of a candidate from `start` on. What precedes them is elaborated."""
        request = OutlineRequest(text=text, start=start)
        return self.workers.send_request("elaborator", imports, request, self.deadline)

    def outline_problem_file(self, text: str) -> list[CommandOutline]:
        """Return the commands of a file of problems, as the reader parses them.

        Loading imports for each file would delay the start of a run, so files that import parts
        of the root library are first parsed under all of it. If the imports cannot be loaded, the
        file is parsed without them, and each of its problems then reports the missing module.
        """
        modules, body, _ = scanner.split_imports(text)
        root_imports = self.environment.root_imports
        uses_root = any(module.partition(".")[0] in root_imports for module in modules)
        module_lists = [[*root_imports, *modules], modules] if uses_root else [modules]
        commands, request = None, OutlineRequest(text=body)
        for module_list in module_lists:
            try:
                imports = self.resolve_imports(None, module_list)
                commands = self.workers.send_request("reader", imports, request, self.deadline)
            except LeanRequestError:
                continue
            if not any(command.syntax_error for command in commands):
                break
        if commands is None:
            return self.workers.send_request("reader", root_imports, request, self.deadline)
        return commands

    def generate_readings(
        self,
        statement: Statement | None,
        proof: str,
        *,
        is_lean_file: bool = False,
        should_retry: candidate.ShouldRetry = lambda _: True,
    ) -> Iterator[Reading]:
        outline_text = partial(self.outline_text, statement.imports if statement else ())
        return candidate.generate_readings(
            statement, proof, outline_text, is_lean_file=is_lean_file, should_retry=should_retry
        )

    def resolve_imports(self, statement: Statement | None, modules: list[str]) -> Imports:
        if statement:
            return self.workers.resolve_candidate_imports(statement.imports, modules, self.deadline)
        return self.workers.resolve_imports(modules, self.deadline)

    def find_accepted_reading(
        self, statement: Statement | None, proof: str, *, is_lean_file: bool = False
    ) -> AcceptedProof:
        """Return the first reading that the judge accepts, or raise the error that got furthest."""
        if not proof.strip():
            raise LeanRequestError("no_proof", "the row has no proof")
        failures: dict[str, tuple[Reading, LeanRequestError]] = {}

        def get_furthest_failure() -> tuple[Reading, LeanRequestError]:
            return max(failures.values(), key=lambda failure: _measure_progress(*failure))

        def should_retry(predicate: candidate.ErrorPredicate) -> bool:
            return not failures or predicate(get_furthest_failure()[1])

        for reading in self.generate_readings(
            statement, proof, is_lean_file=is_lean_file, should_retry=should_retry
        ):
            if reading.source.text in failures:
                continue
            try:
                return self._judge_reading(statement, reading)
            except LeanRequestError as error:
                if error.reason == "elaboration":
                    error.reason = messages.classify_error(error.message)
                failures[reading.source.text] = reading, error
        reading, last_error = get_furthest_failure()
        reason, text = last_error.reason, reading.source.text
        message = reading.source.describe_error(last_error)
        if reason == "changed_statement" and statement and not statement.is_negation:
            message += _describe_statement_change(statement, text)
        raise LeanRequestError(reason, message)

    def _is_reproducible(self, error: JobError) -> bool:
        """A limit, a crash or a failed start depends on the machine as well as on the text."""
        is_from_lean = isinstance(error, LeanRequestError) and error.reason != "import"
        return is_from_lean and not self.deadline.is_expired

    @staticmethod
    def _describe_problem(problem: Problem) -> tuple[str, ...]:
        """Return all that the reading of `problem` depends on."""
        trailing_text = problem.get_trailing_text()
        return problem.header, problem.statement, trailing_text, get_name_hint(problem)

    def _judge_reading(
        self, statement: Statement | None, reading: Reading, *, optimize: bool = True
    ) -> AcceptedProof:
        imports = self.resolve_imports(statement, reading.modules)
        key = statement.statement_key if statement and imports == statement.imports else None
        request = CheckRequest(
            text=reading.source.text,
            name=statement.name if statement else None,
            statement_key=key,
            problem_terms=statement.terms if statement and key else None,
            disable_optimizations=not optimize,
        )
        import_header = format_import_header(statement, reading, imports)
        module_header = import_header if import_header == reading.module_header else None
        elaborator = self.workers.get_process("elaborator", imports, self.deadline, module_header)
        response = elaborator.send_request(request, self.deadline)
        if not (optimize and response.needs_recheck):
            claim = JudgeRequest(
                problem_terms=statement.terms if statement else None,
                proof_terms=response.terms,
                negate=bool(statement and statement.is_negation),
                max_heartbeats=response.max_heartbeats,
                max_depth=response.max_depth,
            )
            try:
                judgement = self.workers.send_request("judge", imports, claim, self.deadline)
                return AcceptedProof(reading, imports, judgement, response.skipped_commands)
            except LeanRequestError as error:
                if not optimize or error.reason != "kernel":
                    raise
        # An optimization may have mattered, so Lean's own way decides what the judge is offered.
        return self._judge_reading(statement, reading, optimize=False)

    def _describe_answers(self, accepted: AcceptedProof) -> str | None:
        """Return each answer as the judge printed it, or else as the proof wrote it."""
        answers, text = accepted.judgement.answers, accepted.reading.source.text
        texts = {answer.name: answer.literal or "" for answer in answers}
        commands = [] if all(texts.values()) else self.outline_text(accepted.imports, text)
        for declaration in (item for command in commands for item in command.declarations):
            if texts.get(declaration.full_name) == "":
                body = scanner.normalize_source(declaration.body.extract(text))
                texts[declaration.full_name] = body.removeprefix(":=").strip()
        if len(texts) > 1:
            return "; ".join(f"{name} := {value}" for name, value in texts.items())
        return next(iter(texts.values()), None)

    def _create_verdict(self, statement: Statement | None, accepted: AcceptedProof) -> Verdict:
        source, judgement = accepted.reading.source, accepted.judgement
        status: Status = "disproved" if statement and statement.is_negation else "proved"
        reason, notes = None, [] if statement else [_BARE_FILE_NOTE]
        if names := [answer.name for answer in judgement.answers if answer.literal is None]:
            status, reason = "unverified", "answer_not_literal"
            notes.append(f"the proof checks, but its answer for `{names[0]}` is no literal value")
        if skipped := accepted.skipped_commands:
            notes.append(f"query commands such as `#eval` were skipped, not run: {len(skipped)}")
        body = source.replace_ranges((span.start, span.stop, "") for span in skipped).text
        import_header = format_import_header(statement, accepted.reading, accepted.imports)
        return Verdict(
            status=status,
            reason=reason,
            message="; ".join(notes) or None,
            lean_code=render_lean_file(import_header, body),
            answer=self._describe_answers(accepted),
            axioms=sorted(judgement.axioms),
            used_constants=sorted(judgement.library_constants),
            statement_updates=statement.updates if statement else [],
        )
