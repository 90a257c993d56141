"""The parts of `publish` that need no Lean."""

import hashlib
import pwd
import random
import string
from pathlib import Path

import pytest

from ragsolver.errors import UsageError
from ragsolver.inputs import checksums
from ragsolver.runs.export import leak_scan
from ragsolver.runs.export.permissions import assign_public_ids
from ragsolver.runs.run_directory import load_run
from ragsolver.settings import Settings
from tests.support.helpers import write_rows
from tests.support.stored_runs import create_row, write_run

WITHHELD_ROW = create_row("private", statement='theorem private :\n  "x".length < 97531 + 86420')


def generate_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def scan_text(text, public_rows=(), **overrides):
    files = {"results.jsonl": f"first line\n{text}".encode()}
    settings = Settings.from_environment(**overrides)
    leak_scan.scan_files(settings, files, Path("/data/run"), public_rows, [WITHHELD_ROW])


@pytest.mark.parametrize("template", ["omega -- {}\n", '{{"lean_code":"omega /-\\n{}\\n-/"}}'])
@pytest.mark.parametrize(
    "key",
    [
        f"sk-proj-{generate_text(30)}_{generate_text(43)}T3BlbkFJ{generate_text(74)}",
        f"sk-proj-{generate_text(12)}_{generate_text(27)}",
        f"sk-{generate_text(48)}",
        f"hf_{generate_text(34, string.ascii_letters)}",
        f"hf_{generate_text(34)}",
        f"ghp_{generate_text(36)}",
        f"AKIA{generate_text(16, string.ascii_uppercase)}",
        f"AIza{generate_text(35)}",
        f"glpat-{generate_text(20)}",
    ],
    ids=lambda key: f"{key[:7]}{len(key)}",
)
def test_scan_refuses_a_key_without_showing_it(template, key):
    with pytest.raises(UsageError, match="results.jsonl:2 would hold a key") as error:
        scan_text(template.format(key))
    assert key[8:] not in str(error.value)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("-- see /home/alice/notes.lean", "home directory"),
        ('"a\\n/Users/bob/x"', "home directory"),
        ("/mnt/cluster/home/carol/x", "home directory"),
        ("C:\\\\Users\\\\dave", "home directory"),
        ("/data/run/results.jsonl", "a local path"),
        ("/scratch/erin/x", "the user's name"),
        ("key-123", "the API key"),
        (WITHHELD_ROW.statement, "text of private"),
        (WITHHELD_ROW.model_dump_json(), "text of private"),
    ],
)
def test_scan_refuses_paths_and_withheld_text(text, description):
    with pytest.raises(UsageError, match=description):
        scan_text(text, api_key="key-123", build_variables={"USER": "erin"})


def test_scan_accepts_hashes_lean_names_and_web_addresses(monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", lambda _: {}["no passwd entry"])
    digest = hashlib.sha256().hexdigest()
    text = f"""{{"key":"{digest}","tokens":"{digest[:40]}","checker":"{digest}"}}
        have hf_continuous_on_the_interval_from_0_to_1 := key_lemma_2 hf_2
        theorem task-1-of-a-set-with-a-very-long-name-2024 : secret = 123456789012345678901234567890
        -- https://example.edu/home/alice/paper.pdf, square/root/cube"""
    assert scan_text(text, build_variables={}) is None


def test_scan_accepts_withheld_text_that_a_public_problem_also_has():
    assert scan_text(WITHHELD_ROW.statement, public_rows=[WITHHELD_ROW]) is None


def test_ids_from_paths_get_numbers_that_no_other_id_has(tmp_path):
    rows = [create_row("A/Basic", id_from_path=True), create_row("problem-1")]
    public_ids = assign_public_ids(load_run(write_run(tmp_path, rows)))
    assert public_ids == {"A/Basic": "problem-2", "problem-1": "problem-1"}


def test_ids_from_paths_are_recognized_in_runs_of_version_0_1(tmp_path):
    write_run(tmp_path, [create_row("a")])
    (tmp_path / "selection.json").unlink()
    rows = [
        {"id": "set/exam.jsonl:2", "source": "set/exam.jsonl:2"},
        {"id": "Basic#2", "source": "set/B/Basic.lean:1"},
        {"id": "a", "source": "set/a.lean:1", "statement": "theorem a : True"},
        {"id": "b", "source": "set/exam.jsonl:3"},
    ]
    fields = {"config": "verify", "status": "rejected"}
    write_rows(tmp_path / "results.jsonl", [row | fields for row in rows])
    public_ids = assign_public_ids(load_run(tmp_path))
    assert list(public_ids.values()) == ["problem-1", "problem-2", "a", "b"]


@pytest.mark.parametrize(
    "change",
    [
        lambda export: (export / "results.jsonl").write_text("changed"),
        lambda export: (export / "results.jsonl").unlink(),
        lambda export: (export / "traces/results.jsonl").touch(),
    ],
    ids=["altered", "removed", "added"],
)
def test_changed_export_is_refused(tmp_path, change):
    checksums.write_checksums(write_run(tmp_path, [create_row("a")]))
    (tmp_path / ".gitattributes").touch()
    assert checksums.verify_export(tmp_path)
    change(tmp_path)
    with pytest.raises(UsageError, match="altered.*results.jsonl"):
        checksums.verify_export(tmp_path)
