"""The problems that a `.lean` file states, by the outline that Lean's parser gives of it."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

from pydantic import ConfigDict, Field

from ragsolver.lean.messages import is_unterminated_token, uses_library_search
from ragsolver.lean.protocol import CommandOutline
from ragsolver.records import Entry, Problem, Verdict
from ragsolver.syntax.scanner import scan_theorems

OutlineProblemFile = Callable[[str], list[CommandOutline]]
"""`Solver.outline_problem_file`. It raises `JobError` if the worker fails."""

_ASCII_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_']*")
_MACRO_KEYWORDS = ("macro", "macro_rules")
_LIBRARY_THEOREM_KEYWORDS = ("theorem", "lemma", "example")


class LeanFile:
    """The text that all problems of a file share, and which of its commands each header needs.

    A theorem with no attribute affects later commands only through its name. An earlier problem is
    therefore part of a header from the first command that names it on, or if the proof names it.
    That keeps the headers of a file of many problems short.
    """

    def __init__(self, text: str, commands: Sequence[CommandOutline]) -> None:
        self.text, self.commands = text, commands
        theorem_indexes = [index for index, command in enumerate(commands) if command.theorems]
        unfinished_indexes = [
            index
            for index in theorem_indexes
            if any(theorem.is_unfinished for theorem in commands[index].theorems)
        ]
        self.has_unfinished_theorems = bool(unfinished_indexes)
        self.problem_indexes = unfinished_indexes or theorem_indexes
        self._first_uses = self._find_first_uses()

    def _find_first_uses(self) -> dict[int, int]:
        """Map each command that a header may omit to the first later command that names it."""
        problem_indexes, first_uses = set(self.problem_indexes), dict[int, int]()
        indexes_by_component: dict[str, list[int]] = {}
        has_macro = False  # A macro could give `theorem` any other effect.
        for index, command in enumerate(self.commands):
            for identifier in command.identifiers:
                for used_index in indexes_by_component.pop(identifier, ()):
                    first_uses[used_index] = min(index, first_uses[used_index])
            has_macro = has_macro or command.keyword in _MACRO_KEYWORDS
            if has_macro or not command.theorems or len(command.declarations) > 1:
                continue
            theorem = command.theorems[0]
            is_known = not command.syntax_error or theorem.keyword in _LIBRARY_THEOREM_KEYWORDS
            is_problem = index in problem_indexes and not theorem.has_attributes
            if is_known and "«" not in theorem.name and (is_problem or not theorem.name):
                first_uses[index] = len(self.commands)
                for component in theorem.name.split("."):
                    indexes_by_component.setdefault(component, []).append(index)
        return first_uses

    def get_start(self, index: int) -> int:
        """Return the offset of command `index`, including its indentation."""
        start = self.commands[index].start
        line_start = self.text.rfind("\n", 0, start) + 1
        return start if self.text[line_start:start].strip() else line_start

    def build_header(self, index: int, proof: str) -> str:
        """Return the header of the problem in command `index`, for checking `proof`."""
        words = set(_ASCII_WORD.findall(proof))
        own_names = {theorem.name for theorem in scan_theorems(proof)}
        may_use_any_name = uses_library_search(proof)
        parts, offset = [], 0
        for omitted_index, first_use in self._first_uses.items():
            if omitted_index >= index:
                break
            name = self.commands[omitted_index].theorems[0].name
            if proof and name and name not in own_names:
                name_words = _ASCII_WORD.findall(name.rpartition(".")[2])
                if may_use_any_name or words.issuperset(name_words):
                    continue
            if first_use > index:
                parts.append(self.text[offset : self.get_start(omitted_index)])
                offset = self.get_start(omitted_index + 1)
                if offset == self.commands[omitted_index + 1].start:
                    # The next command may be in the middle of a line, and must keep its column.
                    column = offset - self.text.rfind("\n", 0, offset) - 1
                    parts.append(f"\n{' ' * column}" if column else "")
        return "".join(parts) + self.text[offset : self.get_start(index)]


class FileProblem(Problem):
    """A problem whose `header` is built when it is needed, so that memory is linear in the file."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: LeanFile = Field(exclude=True, repr=False)
    command_index: int = Field(exclude=True)
    prefix_hash: str
    """Identifies the text of the file before the problem."""
    signature_stop: int | None = Field(exclude=True)
    """Where `statement` ends in the file, or None if it is a whole command."""
    is_loaded: bool = Field(False, exclude=True)

    def load_header(self, proof: str = "") -> Problem:
        if self.is_loaded and not proof:
            return self
        header = self.file.build_header(self.command_index, proof)
        return self.model_copy(update={"header": header, "is_loaded": True})

    def get_header_key(self) -> int:
        return id(self.file)

    def get_content_key(self) -> tuple[str, str]:
        return self.prefix_hash, self.statement

    def get_trailing_text(self) -> str:
        if self.signature_stop is None:
            return ""
        commands = self.file.commands
        next_command = commands[min(self.command_index + 1, len(commands) - 1)]
        return f"{self.file.text[self.signature_stop : next_command.stop]}\n"


def create_invalid_entry(source: str, reason: str, message: str) -> Entry:
    verdict = Verdict(status="invalid", reason=reason, message=f"{source}: {message}")
    return Entry(problem=Problem(id=source, source=source), input_error=verdict)


def split_problem_file(name: str, text: str, commands: Sequence[CommandOutline]) -> Iterator[Entry]:
    """Yield each theorem left as `sorry`, or each theorem if none is.

    Text that does not parse gives an invalid entry if it may hide a problem.
    """
    file, prefix_hash = LeanFile(text, commands), hashlib.sha256()
    line, line_offset, hashed_offset = 1, 0, 0
    for index in file.problem_indexes:
        command, start = commands[index], file.get_start(index)
        prefix_hash.update(text[hashed_offset:start].encode())
        hashed_offset = start
        is_whole_command = bool(command.syntax_error) or command.keyword == "mutual"
        for theorem in command.theorems:
            if file.has_unfinished_theorems and not theorem.is_unfinished:
                continue
            line, line_offset = line + text.count("\n", line_offset, theorem.start), theorem.start
            signature_stop = None if is_whole_command else theorem.signature.stop
            problem = FileProblem(
                id=theorem.name or PurePosixPath(name).stem,
                source=f"{name}:{line}",
                statement=text[start : signature_stop or command.stop],
                informal=theorem.documentation.removesuffix("-/").strip(),
                file=file,
                command_index=index,
                prefix_hash=prefix_hash.hexdigest(),
                signature_stop=signature_stop,
            )
            yield Entry(problem=problem)
    last_index = file.problem_indexes[-1] if file.problem_indexes else -1
    for index, command in enumerate(commands):
        if not (error := command.syntax_error):
            continue
        may_be_problem = index > last_index and (command.has_sorry or not command.keyword)
        if may_be_problem or is_unterminated_token(error):
            source = f"{name}:{text.count('\n', 0, command.start) + 1}"
            yield create_invalid_entry(source, "syntax", error)
            return
