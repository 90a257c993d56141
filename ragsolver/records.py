"""The records that cross packages, and those that are written to disk."""

import hashlib
from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1

Status = Literal[
    "proved", "disproved", "rejected", "unsolved", "timeout", "invalid", "unverified", "error"
]
EventKind = Literal["start", "stage", "attempt", "model_call", "search", "check", "end"]
SETTLED = ("proved", "disproved")


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Problem(Record):
    """A problem as its set gives it. A proof with no statement has one whose text is empty."""

    id: str
    id_from_path: bool = Field(False, description="Whether `id` contains a file name or a path.")
    source: str = Field("", description="The file and line that the row came from.")
    header: str = Field("", description="The problem's imports, options and definitions.")
    statement: str = Field("", description="The statement that counted; empty for a bare file.")
    informal: str = Field("", description="The problem in words.")
    split: str | None = None
    area: str | None = None
    level: str | None = None
    license: str | None = None
    credit: str | None = Field(None, description="The author of the source.")
    redistributable: bool | None = Field(None, description="Null if the source does not say.")

    def load_header(self, proof: str = "") -> Problem:
        """Return the problem with the `header` under which `proof` is checked.

        A problem of a `.lean` file has no `header` before this call.
        """
        return self

    def get_header_key(self) -> int:
        """Return a value that problems with the same header share, for scheduling."""
        return hash(self.header)

    def get_content_key(self) -> tuple[str, str]:
        """Return what identifies the header and the statement, without loading the header."""
        return self.header, self.statement

    def get_trailing_text(self) -> str:
        """Return the text after `statement` in its file, by which the reader confirms its end."""
        return ""


class Verdict(Record):
    """What became of one proof or problem. Only the checker makes a settled one."""

    status: Status
    reason: str | None = Field(None, description="A stable code for why it is not settled.")
    message: str | None = Field(None, description="The same for a person, with line and column.")
    lean_code: str | None = Field(None, description="The complete file that was checked.")
    answer: str | None = Field(None, description="What the proof put into an open answer hole.")
    axioms: list[str] = Field([], description="Read from the proof term.")
    used_constants: list[str] = Field([], description="The library constants in the proof term.")
    statement_updates: list[str] = Field(
        [], description="The rules that brought the statement's syntax up to date."
    )


class Provenance(Record):
    """What the input says about a proof or a row, apart from its problem."""

    proof_license: str | None = Field(None, description="The licence of the proof's own row.")
    proof_credit: str | None = Field(None, description="The author in the proof's own row.")
    proof_redistributable: bool | None = Field(
        None, description="Null if the proof's own row does not say."
    )
    withheld_neighbors: list[str] = Field(
        default_factory=list,
        description="The theorems in the proof's text that state other problems of --problems, "
        "which are not marked as redistributable.",
    )
    metadata: dict[str, Any] = Field(
        default_factory=dict, description="The input row's other columns. Never exported."
    )


class Entry(Provenance):
    """One unit of input: a problem, a proof of one, or a row that could not be read."""

    problem: Problem
    proof: str | None = None
    sample: int = 0
    negate: bool = False
    is_lean_file: bool = False
    """Whether `proof` is known to be Lean, and so is never read as Markdown."""
    is_truncated: bool = False
    """Whether the generator of `proof` says that it stopped at its token limit."""
    input_error: Verdict | None = None


class Result(Provenance, Verdict, Problem):
    """One row of `results.jsonl`."""

    config: str
    sample: int = Field(0, description="Counts the proofs or attempts that share an id, from 0.")
    findings: list[str] = Field([], description="What `audit` found.")
    solved_by: str | None = Field(None, description="The stage whose candidate was accepted.")
    seconds: float = Field(0, description="Wall time, without the start of workers.")
    llm_calls: int = 0
    tokens: int = 0
    cost_usd: float = 0
    citations: list[str] = Field([], description="Each is `ID USE NAME (LOCATOR)`.")
    attempt: int | None = Field(
        None, description="The sample or agent attempt that succeeded, from 1."
    )
    samples: int | None = Field(None, description="With --no-early-exit: the prover's samples.")
    samples_proved: int | None = Field(None, description="With --no-early-exit: those that check.")
    error_types: list[str] = Field([], description="What the critic found.")
    unknown_names: list[str] = Field([], description="Names in candidates that do not exist.")
    missed_lemmas: list[str] = Field([], description="Named by the proof, and not retrieved.")
    second_search: Literal["used", "unused"] | None = Field(
        None, description="Whether the proof has a lemma that only the critic's search found."
    )
    claims_proof: bool | None = Field(None, description="How `baseline_b` graded itself.")

    @property
    def key(self) -> tuple[str, str, int]:
        return self.id, self.config, self.sample


class Event(Record):
    """One line of a trace. Its further fields depend on the kind of event."""

    model_config = ConfigDict(extra="allow")

    event: EventKind
    sample: int
    at: float = Field(description="Seconds since the start of the row.")


class Pins(Record):
    """All that is installed and can change a verdict."""

    ragsolver: str
    checker: str = Field(description="A hash of the worker's and the checker's source and rules.")
    lean: str
    toolchain: str = Field(description="A hash that identifies the build of Lean.")
    library: str = Field(description="`core`, or a hash of the project's compiled modules.")

    @property
    def library_pins(self) -> dict[str, str]:
        return self.model_dump(include={"lean", "toolchain", "library"})


class Manifest(Record):
    """`run.json`. A run directory is resumed only by a run with the same values."""

    format: int = FORMAT
    command: str
    pins: Pins
    inputs: dict[str, str] = Field(description="SHA-256 of the problems and proofs, as read.")
    configurations: dict[str, Any] = {}
    options: dict[str, Any] = Field(description="The flags that can change a row.")
    shard: str | None = None
    screen: bool = Field(description="False if RAGSOLVER_TEST_NO_SCREEN switched it off.")
    device: str | None = Field(None, description="What models ran on; null if there were none.")


class SelectedProblem(Record):
    """An id that a run was asked for, whether or not it has rows."""

    id: str
    id_from_path: bool = Field(False, description="Whether `id` contains a file name or a path.")
    split: str | None = None
    area: str | None = None
    level: str | None = None
    row_count: int = Field(
        1, description="The rows expected in each configuration; 0 for a problem with no proof."
    )
    is_counted: bool = Field(
        True, description="False for proofs that match no problem of --problems: no rate has them."
    )


class Selection(Record):
    """`selection.json`: the union of what the commands that wrote to a run directory selected."""

    problems: list[SelectedProblem]
    other_shard_ids: list[str] = Field([], description="Selected, but left to other shards.")
