"""The worker's requests and responses. `worker/Worker/Protocol.lean` declares the same ones.

The worker counts offsets in bytes of UTF-8. Here they are indexes of the request's `text`.
"""

import re
from bisect import bisect_left
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationInfo,
    field_serializer,
)
from pydantic.alias_generators import to_camel

from ragsolver.settings import ConfigModel

Role = Literal["reader", "elaborator", "judge"]
_CONTINUATION_BYTE = re.compile(rb"[\x80-\xbf]")


class _OffsetConverter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._continuations: list[int] | None = None

    def convert_offset(self, byte_offset: int) -> int:
        if self._continuations is None:
            matches = _CONTINUATION_BYTE.finditer(self._text.encode())
            self._continuations = [match.start() for match in matches]
        return byte_offset - bisect_left(self._continuations, byte_offset)


def _convert_offset(byte_offset: int, info: ValidationInfo[_OffsetConverter]) -> int:
    return info.context.convert_offset(byte_offset) if info.context else byte_offset


Offset = Annotated[int, AfterValidator(_convert_offset)]


class Message(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, alias_generator=to_camel, validate_by_name=True
    )


@cache
def _get_adapter(response_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(response_type)


class Request[R](Message):
    """A request whose response is an `R`."""

    operation: ClassVar[str]
    response_type: ClassVar[Any]

    def get_lean_text(self) -> str:
        return ""

    def create_envelope(self, request_id: str, timeout_seconds: float) -> dict[str, object]:
        return {
            "id": request_id,
            "operation": self.operation,
            "timeoutMs": max(0, int(timeout_seconds * 1000)) + 1,
            "request": self.model_dump(by_alias=True),
        }

    def parse_response(self, result: object) -> R:
        converter = _OffsetConverter(self.get_lean_text())
        adapter: TypeAdapter[R] = _get_adapter(self.response_type)
        return adapter.validate_python(result, context=converter)


class TextRequest[R](Request[R]):
    text: str

    def get_lean_text(self) -> str:
        return self.text

    @field_serializer("start", "signature_stop", check_fields=False)
    def _encode_offset(self, offset: int | None) -> int | None:
        return offset and len(self.text[:offset].encode())


class Failure(Message):
    reason: str
    message: str
    line: int
    column: int


class ResponseEnvelope(Message):
    id: str
    must_retire: bool
    result: Any = None
    failure: Failure | None = None


class ScreenRules(ConfigModel):
    commands: list[str]
    skipped: list[str]
    attributes: list[str]
    options: list[str]
    libraries: list[str]
    keywords: dict[str, str]
    kinds: dict[str, str]
    names: dict[str, str]


class InitRequest(Request[list[str]]):
    """Fixes the role and the imports. The response lists the loaded modules."""

    operation = "init"
    response_type = list[str]
    role: Role
    search_path: list[str]
    import_header: str
    native_library: str | None
    has_kernel_bugs: bool
    enforce_screen: bool
    screen: ScreenRules


class Span(Message):
    start: Offset
    stop: Offset

    def extract(self, text: str) -> str:
        return text[self.start : self.stop]


class Edit(Span):
    text: str


class DeclarationOutline(Message):
    keyword: str
    name: str
    full_name: str
    is_theorem: bool
    has_attributes: bool
    is_unfinished: bool
    documentation: str
    start: Offset
    signature: Span
    body: Span


class CommandOutline(Span):
    keyword: str
    declarations: list[DeclarationOutline]
    identifiers: frozenset[str]
    syntax_error: str | None = None
    has_sorry: bool

    @property
    def theorems(self) -> list[DeclarationOutline]:
        return [declaration for declaration in self.declarations if declaration.is_theorem]

    @property
    def declared_names(self) -> set[str]:
        return {declaration.name for declaration in self.declarations if declaration.name}


class OutlineRequest(TextRequest[list[CommandOutline]]):
    """Parses `text` from `start` on, after elaborating what precedes `start`."""

    operation = "outline"
    response_type = list[CommandOutline]
    start: int = 0


class ProblemRequest[R](TextRequest[R]):
    start: int
    signature_stop: int | None
    name_hint: str


class ReadResponse(Message):
    name: str
    terms: str
    statement_key: str | None = None
    command: Span
    column: int
    declaration: DeclarationOutline
    answer_edits: list[Edit]
    open_holes: list[str]
    has_unfinished_proof: bool
    is_header_idempotent: bool


class ReadRequest(ProblemRequest[ReadResponse]):
    operation = "read"
    response_type = ReadResponse


class NegateRequest(ProblemRequest[str]):
    """The response is the theorem that a disproof states, up to the end of its type."""

    operation = "negate"
    response_type = str


class CheckResponse(Message):
    terms: str
    max_heartbeats: int
    max_depth: int
    needs_recheck: bool
    skipped_commands: list[Span]


class CheckRequest(TextRequest[CheckResponse]):
    operation = "check"
    response_type = CheckResponse
    name: str | None = None
    statement_key: str | None = None
    problem_terms: str | None = None
    disable_optimizations: bool = False


class Answer(Message):
    name: str
    literal: str | None = None


class JudgeResponse(Message):
    axioms: list[str]
    library_constants: list[str]
    local_constants: list[str]
    answers: list[Answer]


class JudgeRequest(Request[JudgeResponse]):
    operation = "judge"
    response_type = JudgeResponse
    problem_terms: str | None
    proof_terms: str
    negate: bool = False
    max_heartbeats: int = 0
    max_depth: int = 0


class GoalDescription(Message):
    """Each term is a nested list, as `ProofState/GoalEncoding.lean` describes."""

    state: int
    variables: list[Any]
    hypotheses: list[tuple[str, Any]]
    target: Any
    has_inaccessible_names: bool
    definitions: list[str]


class StepPosition(Message):
    """A step of a tactic block. `step_index` is `len(steps)` for the end of the block."""

    steps: list[tuple[Offset, Offset]]
    step_index: int


class HoleDescription(Message):
    message: str
    goals: list[GoalDescription]
    path: list[StepPosition]
    command_start: Offset


class FindHolesRequest(TextRequest[list[HoleDescription]]):
    operation = "findHoles"
    response_type = list[HoleDescription]
    start: int
    step_heartbeats: int


class RunTacticResponse(Message):
    heartbeats_used: int
    goals: list[GoalDescription] | None = None
    messages: list[str]
    error: str


class RunTacticRequest(Request[RunTacticResponse]):
    operation = "runTactic"
    response_type = RunTacticResponse
    state: int
    tactic: str
    heartbeats: int
    must_close: bool
    include_error: bool

    def get_lean_text(self) -> str:
        return self.tactic


class PrintGoalResponse(Message):
    text: str
    signature: str
    arguments: list[str]


class PrintGoalRequest(Request[PrintGoalResponse]):
    operation = "printGoal"
    response_type = PrintGoalResponse
    state: int


class ReleaseGoalsRequest(Request[None]):
    operation = "releaseGoals"
    response_type = None


class LibraryDeclaration(Message):
    name: str
    kind: str
    module: str
    deprecated: bool
    successor: str | None = None
    signature: str
    doc: str
    uses: list[str]


class ListDeclarationsRequest(Request[list[LibraryDeclaration]]):
    operation = "listDeclarations"
    response_type = list[LibraryDeclaration]
    modules: list[str]
    include_details: bool
