"""What Python reads of Lean text before a worker: comments, imports, names and fences."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsolver.errors import JobError
from ragsolver.lean.protocol import FindHolesRequest, OutlineRequest
from ragsolver.syntax import markdown, scanner
from ragsolver.syntax.source_map import MappedSource, SourceSpan

TOKENS = [
    '"',
    'r#"',
    "'",
    "\\",
    "--",
    "/-",
    "-/",
    "«",
    "»",
    "\n",
    " ",
    "ε",
    ":=",
    "theorem t",
    "import A",
    "```",
    "</think>",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=25).map("".join))
def test_scanning_keeps_offsets_for_any_text(text):
    line_lengths = [len(line) for line in text.split("\n")]
    masked = scanner.mask_comments_and_strings(text)
    assert [len(line) for line in masked.split("\n")] == line_lengths
    assert len(scanner.split_imports(text).body) == len(text)
    assert all(text.startswith("theorem", t.start) for t in scanner.scan_theorems(text))
    spans = markdown.find_lean_spans(text, "t")
    assert spans
    assert all(0 <= start <= stop <= len(text) for start, stop in spans)


def test_module_header_is_kept_apart_from_the_body():
    text = "/- import X -/ module\npublic meta import A.B -- why\nimport all C\ndef import_ := 1"
    modules, body, module_header = scanner.split_imports(text)
    assert modules == ["A.B", "C"]
    assert module_header == "module\npublic meta import A.B\nimport all C\n"
    assert scanner.normalize_source(body) == "def import_ := 1"


def test_unterminated_comment_is_not_masked():
    assert scanner.normalize_source("/- a -/ /- theorem t") == "/- theorem t"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "```lean\ntheorem t : P := a\n```\n```lean\nexample : P := t\n```",
            "theorem t : P := a\n",
        ),
        (
            "```lean\ntheorem t : P := a\n```\n```lean\ntheorem t : P := by\n```",
            "theorem t : P := a\n",
        ),
        ("```lean\nsimp\n```\n```lean\nsorry\n```\n```python\nx\n```", "simp\n"),
        ("<think>a ± b, +/- 1\n```lean\nsimp\n```</think>\nomega", "\nomega"),
        ("<think>\n```lean\nsimp\n```\n</think>", "simp\n"),
        ("  omega\n```\nDone.", "  omega\n"),
        ("Proof:\n```lean\nomega -- done```", "omega -- done"),
        ("simp /-\n```lean\nomega\n```\n-/", "simp /-\n```lean\nomega\n```\n-/"),
    ],
)
def test_lean_is_extracted_from_model_output(text, expected):
    assert markdown.extract_lean(text, "t") == expected


def test_error_position_maps_back_through_edits():
    source = MappedSource("glue\n", SourceSpan("ab\ncd ef", "header")).replace_ranges([(5, 7, "")])
    assert source.text == "glue\n\ncd ef"
    assert (
        source.describe_error(JobError("syntax", "bad", 3, 3))
        == "line 2, column 4 of the header: bad"
    )


def test_offsets_are_bytes_for_the_worker_and_indexes_for_python():
    assert OutlineRequest(text="∀ε x", start=3).model_dump()["start"] == 6
    hole = {
        "message": "",
        "goals": [],
        "commandStart": 3,
        "path": [{"steps": [[5, 7]], "stepIndex": 0}],
    }
    (parsed,) = FindHolesRequest(text="∀ε x", start=0, step_heartbeats=0).parse_response([hole])
    assert (parsed.command_start, parsed.path[0].steps) == (1, [(2, 4)])
