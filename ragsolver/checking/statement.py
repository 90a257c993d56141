"""A problem, as the reader has elaborated it."""

import re
from dataclasses import dataclass, replace
from textwrap import indent

from ragsolver.errors import LeanRequestError
from ragsolver.lean.protocol import NegateRequest, ReadRequest
from ragsolver.lean.worker_set import Imports, WorkerSet
from ragsolver.records import Problem
from ragsolver.support.deadline import Deadline
from ragsolver.syntax.migrations import migrate_syntax
from ragsolver.syntax.scanner import normalize_source, split_imports
from ragsolver.syntax.source_map import MappedSource, SourceSpan


@dataclass(frozen=True)
class Statement:
    written_imports: list[str]
    imports: Imports
    header: MappedSource
    """All that precedes the theorem's command, with the answer holes that the set fills."""
    theorem: MappedSource
    """From the start of that command to the end of the theorem's type."""
    suffix: str
    """What follows the proof in the same command, as in a `mutual` block."""
    column: int
    name: str
    signature: str
    """The binders and the type, normalized."""
    terms: str
    statement_key: str | None
    open_holes: list[str]
    has_unfinished_proof: bool
    is_header_idempotent: bool
    updates: list[str]
    request: ReadRequest
    is_negation: bool = False

    @property
    def prefix(self) -> MappedSource:
        """A file up to the `:=` of the proof."""
        return MappedSource(self.header, self.theorem)

    def require_finished_proofs(self) -> None:
        """Raise an error if no proof that keeps the header can be free of `sorry`."""
        if self.has_unfinished_proof:
            message = "the statement, or a definition that it uses, contains a proof by `sorry`"
            raise LeanRequestError("sorry", message)

    def attach_tactics(self, tactics: str) -> str:
        """Return the file that proves the theorem by `tactics`, which start in column 0."""
        block = indent(tactics, " " * (self.column + 2))
        return f"{self.prefix.text} := by\n{block}{self.suffix}\n"


def _read_text(
    workers: WorkerSet, deadline: Deadline, problem: Problem, header: str, statement: str
) -> Statement:
    header_modules, header, _ = split_imports(header)
    statement_modules, statement, _ = split_imports(statement)
    separator = "\n" if header and not header.endswith("\n") else ""
    start, trailing_text = len(header) + len(separator), problem.get_trailing_text()
    source = MappedSource(
        SourceSpan(header, "header"), separator, SourceSpan(statement, "statement"), trailing_text
    )
    written_imports = list(dict.fromkeys(header_modules + statement_modules))
    imports = workers.resolve_imports(written_imports, deadline)
    request = ReadRequest(
        text=source.text,
        start=start,
        signature_stop=start + len(statement) if trailing_text else None,
        name_hint=get_name_hint(problem),
    )
    try:
        response = workers.send_request("reader", imports, request, deadline)
    except LeanRequestError as error:
        raise LeanRequestError(error.reason, source.describe_error(error)) from None
    command, declaration = response.command, response.declaration
    edits = ((edit.start, edit.stop, edit.text) for edit in response.answer_edits)
    return Statement(
        written_imports=written_imports or list(imports),
        imports=imports,
        header=source.slice(0, command.start).replace_ranges(edits),
        theorem=source.slice(command.start, declaration.signature.stop),
        suffix=source.text[declaration.body.stop : command.stop],
        column=response.column,
        name=response.name,
        signature=normalize_source(declaration.signature.extract(source.text)),
        terms=response.terms,
        statement_key=response.statement_key,
        open_holes=response.open_holes,
        has_unfinished_proof=response.has_unfinished_proof,
        is_header_idempotent=response.is_header_idempotent,
        updates=[],
        request=request,
    )


def get_name_hint(problem: Problem) -> str:
    """Return the text that selects one theorem of a `mutual` block: the id, without any `#N`."""
    has_mutual_block = "mutual" in problem.statement or "mutual" in problem.header
    return re.sub(r"#\d+$", "", problem.id) if has_mutual_block else ""


def read_statement(workers: WorkerSet, deadline: Deadline, problem: Problem) -> Statement:
    """Read the problem as published, or else with its syntax brought up to date."""
    header, statement = (text.replace("\r\n", "\n") for text in (problem.header, problem.statement))
    try:
        return _read_text(workers, deadline, problem, header, statement)
    except LeanRequestError as error:
        has_mathlib = bool(workers.environment.root_imports)
        header, header_rules = migrate_syntax(header, has_mathlib=has_mathlib)
        statement, statement_rules = migrate_syntax(statement, has_mathlib=has_mathlib)
        rules = sorted({*header_rules, *statement_rules})
        if error.reason not in ("syntax", "elaboration", "no_statement") or not rules:
            raise
    return replace(_read_text(workers, deadline, problem, header, statement), updates=rules)


def negate_statement(workers: WorkerSet, deadline: Deadline, statement: Statement) -> Statement:
    """Return the statement of a disproof. Its `terms` stay: the judge negates them itself."""
    request = NegateRequest(**dict(statement.request))
    try:
        text = workers.send_request("reader", statement.imports, request, deadline)
    except LeanRequestError as error:
        raise LeanRequestError(error.reason, f"the statement has no negation: {error}") from None
    name = re.sub(r"(»?)$", r"_disproof\1", statement.name, count=1)
    return replace(
        statement,
        theorem=MappedSource(text),
        suffix="",
        name=name,
        statement_key=None,
        is_negation=True,
    )
