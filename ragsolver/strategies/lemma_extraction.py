"""Extracts an open goal as a problem, and inserts its proof as a lemma into the original file."""

import re
from dataclasses import dataclass, replace

from ragsolver.checking.header_merge import split_commands
from ragsolver.errors import JobError
from ragsolver.records import Problem, compute_digest
from ragsolver.search.goal import Goal
from ragsolver.search.proof_state import PrintedGoal
from ragsolver.strategies.context import ProblemContext
from ragsolver.syntax import scanner
from ragsolver.syntax.source_map import MappedSource, render_lean_file

_LEMMA_PREFIX = "goal_"


@dataclass
class OpenGoal:
    goal: Goal
    printed: PrintedGoal
    header: str
    """The text that precedes the command with the goal."""
    error: str
    is_false: bool = False

    @property
    def lemma_name(self) -> str:
        return f"{_LEMMA_PREFIX}{compute_digest(self.printed.signature)[:8]}"


def _remove_lemmas(context: ProblemContext, text: str) -> MappedSource:
    """Return `text` without the sections that `insert_lemmas` has added."""
    commands = context.outline_text(text) if context.shared.lemmas else []
    delimiters = [
        command
        for command in commands
        if command.keyword in ("section", "end")
        and command.extract(text).split()[-1] in context.shared.lemmas
    ]
    sections = zip(delimiters[::2], delimiters[1::2], strict=False)
    return MappedSource(text).replace_ranges((a.start, b.stop, "") for a, b in sections)


def create_lemma_context(context: ProblemContext, open_goal: OpenGoal) -> ProblemContext | None:
    """Return a context for `open_goal` as a problem, or None if its signature is not accepted."""
    imports = scanner.format_imports(context.require_statement().written_imports)
    header = render_lean_file(imports, _remove_lemmas(context, open_goal.header).text) + "\n"
    lemma = f"theorem {open_goal.lemma_name}{open_goal.printed.signature} := by sorry"
    problem = Problem(
        id=context.problem.id,
        header=insert_lemmas(context, header),
        statement=lemma,
        redistributable=context.problem.redistributable,
    )
    try:
        statement = context.checker.elaborate_statement(problem)
    except JobError as error:
        context.trace.add_event("attempt", lemma=lemma, reason=error.reason, message=error.message)
        return None
    lemma_context = replace(context, problem=problem, statement=statement)
    lemma_context.citations = context.citations
    return lemma_context


def store_lemma(lemma_context: ProblemContext, open_goal: OpenGoal, proof: str) -> str:
    """Store the lemma of `proof`, a checked file. Return the tactic that closes `open_goal`."""
    name, outline_text = open_goal.lemma_name, lemma_context.outline_text
    header = MappedSource(scanner.split_imports(lemma_context.problem.header).body)
    source = _remove_lemmas(lemma_context, scanner.split_imports(proof).body)
    header_keys = {command.key for command in split_commands(header, outline_text)}
    commands = [c for c in split_commands(source, outline_text) if c.key not in header_keys]
    body = "".join(command.source.text for command in commands).strip()
    # The proofs of two lemmas may declare helpers with the same name.
    suffix = name.removeprefix(_LEMMA_PREFIX)
    for helper in {helper for c in commands for helper in c.outline.declared_names} - {name}:
        body = re.sub(rf"(?<![\w.']){re.escape(helper)}(?![\w'])", rf"\g<0>_{suffix}", body)
    lemma_context.shared.lemmas[name] = f"section {name}\n{body}\nend {name}\n\n"
    return f"exact {' '.join([name, *open_goal.printed.arguments])}"


def insert_lemmas(context: ProblemContext, text: str) -> str:
    """Declare each stored lemma that `text` lacks before the first command that uses it."""
    pending_names = set(context.shared.lemmas)
    while pending_names:
        commands = context.outline_text(scanner.split_imports(text).body)
        pending_names.difference_update(*(command.declared_names for command in commands))
        if not (user := next((c for c in commands if c.identifiers & pending_names), None)):
            break
        name = min(user.identifiers & pending_names, key=user.extract(text).find)
        pending_names.remove(name)
        indentation = " " * (user.start - text.rfind("\n", 0, user.start) - 1)
        text = text[: user.start] + context.shared.lemmas[name] + indentation + text[user.start :]
    return text
