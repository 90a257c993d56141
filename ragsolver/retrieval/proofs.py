"""The corpus of proofs, and the near duplicates of a problem, which are hidden from it."""

import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from textwrap import indent

from rapidfuzz import fuzz, process

from ragsolver.checking import candidate
from ragsolver.inputs import loader
from ragsolver.records import Entry, Problem
from ragsolver.retrieval import tokenizer
from ragsolver.retrieval.table import Chunk, Table
from ragsolver.syntax import scanner
from ragsolver.syntax.markdown import extract_lean

_IDENTIFIER = re.compile(r"(?<![\w.'])[^\W\d][\w'.]*[\w']")
_OPEN_COMMAND = re.compile(r"^open (?:scoped )?(.*)", re.M)
_PROJECTION_SUFFIX = re.compile(r"(\.(mpr?|symm|le|ne'?|\d))+$")
_MIN_DUPLICATE_PERCENT, MIN_DUPLICATE_COSINE = 90, 0.95


def extract_signature(text: str) -> str:
    """Return the binders and the type of the last theorem in `text`."""
    theorems = scanner.scan_theorems(text)
    return theorems[-1].signature if theorems else ""


def extract_lemma_names(code: str) -> list[str]:
    """Return the identifiers in the proofs of `code` that may name lemmas."""
    names = (
        _PROJECTION_SUFFIX.sub("", identifier)
        for theorem in scanner.scan_theorems(code)
        for identifier in _IDENTIFIER.findall(theorem.body)
    )
    return sorted({name for name in names if "_" in name or "." in name})


def resolve_names(names: Sequence[str], code: str, constants: Container[str]) -> set[str]:
    """Return the `constants` that `names` denote, under the namespaces that `code` opens."""
    prefixes = ["", *(f"{name}." for line in _OPEN_COMMAND.findall(code) for name in line.split())]
    full_names = (next((p + name for p in prefixes if p + name in constants), "") for name in names)
    return set(full_names) - {""}


def _combine_permissions(entry: Entry) -> bool | None:
    """Return True only if the problem, the proof and the rest of its file all permit sharing."""
    permissions = entry.problem.redistributable, entry.proof_redistributable
    if False in permissions or entry.withheld_neighbors:
        return False
    return all(permissions) or None


def load_proof_chunks(paths: Sequence[Path]) -> Iterator[Chunk]:
    """Yield the complete proofs of a set, or those that a run accepted."""
    for entry in loader.load_proofs(paths):
        if entry.input_error or entry.negate or not entry.proof:
            continue
        code = entry.proof if entry.is_lean_file else extract_lean(entry.proof)
        problem = entry.problem.load_header(code)
        if not scanner.scan_theorems(code):
            for theorem in scanner.scan_theorems(problem.statement)[-1:]:
                prefix = problem.statement[: len(problem.statement) - len(theorem.body)].rstrip()
                block = indent(candidate.format_tactic_block(code), "  ")
                code = f"{problem.header}\n{prefix} := by\n{block}"
        has_sorry = re.search(r"\bsorry\b", scanner.mask_comments_and_strings(code))
        if (signature := extract_signature(code)) and not has_sorry:
            yield Chunk(
                name=problem.id,
                kind="proof",
                text=signature,
                doc=problem.informal,
                body=code,
                locator=Path(problem.source).name,
                area=problem.area or "",
                uses=extract_lemma_names(code),
                license=entry.proof_license or problem.license or "",
                redistributable=_combine_permissions(entry),
            )


def _normalize_signature(signature: str) -> str:
    text = re.sub(r"\bh[\w']*\s*:|\bin\b|∈|[()]", " ", signature)
    return " ".join(tokenizer.tokenize_lean(text))


class DuplicateFinder:
    def __init__(self, table: Table) -> None:
        columns = table.read_columns("name", "text")
        self.names: list[str] = columns["name"]
        self._signatures = list(map(_normalize_signature, columns["text"]))

    def find_rows(self, problem: Problem) -> dict[int, float]:
        """Map each row with the problem's name or nearly its signature to their similarity."""
        signature = _normalize_signature(extract_signature(problem.statement))
        matches = process.extract(
            signature,
            self._signatures,
            scorer=fuzz.ratio,
            limit=None,
            score_cutoff=_MIN_DUPLICATE_PERCENT,
        )
        problem_names = {theorem.name for theorem in scanner.scan_theorems(problem.statement)}
        problem_names.add(problem.id.partition("#")[0])
        return {
            row: fuzz.ratio(signature, self._signatures[row]) / 100
            for row, name in enumerate(self.names)
            if name.partition("#")[0] in problem_names
        } | {row: score / 100 for _, score, row in matches}
