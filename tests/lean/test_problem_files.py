"""A problem in a `.lean` file means what it means there."""

import subprocess
import tracemalloc

import pytest

from ragsolver import Solver
from ragsolver.inputs.lean_files import split_problem_file
from tests.support.cases import CASES_DIRECTORY
from tests.support.helpers import read_rows

FILE_CASES = read_rows(CASES_DIRECTORY / "files.jsonl")


def load_entries(solver, text):
    return list(split_problem_file("x.lean", text, solver.outline_problem_file(text)))


def load_problems(solver, text):
    return {entry.problem.id: entry.problem for entry in load_entries(solver, text)}


@pytest.mark.parametrize("case", FILE_CASES, ids=lambda case: case["id"])
def test_problem_of_a_file_gets_its_expected_result(solver, case):
    problem = load_problems(solver, (CASES_DIRECTORY / case["file"]).read_text())[case["id"]]
    if case["command"] == "eval":
        row = solver.prove(problem, timeout=10)
    else:
        row = solver.verify(problem, case["proof"])
    assert row.status in case["expect"].split("|"), row.message


@pytest.mark.parametrize(("name", "problem_id"), [("mod.lean", "sq_two"), ("chain.lean", "easy")])
def test_problem_after_a_module_header_or_a_dependent_theorem_is_proved(solver, name, problem_id):
    problems = load_problems(solver, (CASES_DIRECTORY / "runs" / name).read_text())
    assert solver.prove(problems[problem_id], timeout=10).status == "proved"


@pytest.mark.parametrize("proof", [":= first.elim", "exact absurd first id", "exact?"])
def test_proof_that_uses_an_earlier_problem_is_rejected_for_sorry(solver, proof):
    text = "opaque P : Prop\ntheorem first : False := sorry\ntheorem lift : P := sorry\ntheorem second : P := sorry\n"
    row = solver.verify(load_problems(solver, text)["second"], proof)
    assert (row.status, row.reason) == ("rejected", "sorry")


def test_search_does_not_use_an_earlier_problem(solver):
    text = "@[simp] theorem first (n : Nat) : (n < n + 2) = True := sorry\ntheorem second (n : Nat) : n < n + 2 := sorry\n"
    assert solver.prove(load_problems(solver, text)["second"], timeout=10).status == "proved"


def test_earlier_problem_that_shadows_a_name_stays_in_the_header(solver):
    text = "def k := 1\nnamespace A\ntheorem k : True := sorry\ntheorem t : k = 1 := sorry\n"
    assert solver.verify(load_problems(solver, text)["t"], "rfl").status == "invalid"


def test_broken_problem_does_not_affect_the_others(solver):
    text = (
        "theorem a : gone = 1 := sorry\n"
        "theorem b : ∑ k in s, k = 1 := by\n  sorry\n"
        "theorem c : 1 = 1 := by\n  no_such_tactic ]\n  sorry\n"
        "lemma d : 2 = 2 := sorry\n"
        "theorem e : 3 = 3\n"
        "theorem f : 4 = 4 := by\n"
        "  theorem g : 5 = 5 := sorry theorem h : 6 = 7 := sorry\n"
    )
    rows = solver.verify_many((problem, "rfl") for problem in load_problems(solver, text).values())
    assert {row.id: row.status for row in rows} == {
        **dict.fromkeys("ab", "invalid"),
        **dict.fromkeys("cdefg", "proved"),
        "h": "rejected",
    }


def test_unparsed_text_after_the_last_problem_is_reported(solver):
    entries = load_entries(
        solver, "theorem a : True := sorry\ndef x := 1\n/- theorem b : True := sorry\n"
    )
    assert [entry.input_error and entry.input_error.reason for entry in entries] == [None, "syntax"]


def test_each_theorem_of_a_mutual_block_is_a_problem(solver):
    text = "mutual\ntheorem a : 1 = 1 := sorry\ntheorem ba : 1 = 2 := sorry\nend\ntheorem c : 2 = 2 := sorry\n"
    rows = solver.verify_many((problem, "rfl") for problem in load_problems(solver, text).values())
    assert {row.id: row.status for row in rows} == {"a": "proved", "ba": "rejected", "c": "proved"}


def test_notation_of_the_file_decides_where_a_statement_ends(solver):
    text = (
        'namespace N\nscoped infixl:35 " :=∧ " => And\nend N\ndef M.x := 1\nopen M N\n'
        "theorem a : True :=∧ False := sorry\ntheorem b : True:= by sorry\n-- theorem c\n"
    )
    problems = load_problems(solver, text)
    assert problems["a"].statement == "theorem a : True :=∧ False"
    assert [solver.verify(p, "exact .intro").status for p in problems.values()] == [
        "rejected",
        "proved",
    ]


def test_reader_refuses_a_cut_that_the_elaborated_file_contradicts(solver):
    # The outline does not elaborate `S`, and so cannot open the namespace of its constructor.
    text = (
        'namespace N\nscoped infixl:35 " :=∧ " => And\nend N\n'
        "structure S where\n  x : Nat\nopen S.mk N\ntheorem a : True :=∧ False := sorry\n"
    )
    (problem,) = load_problems(solver, text).values()
    assert solver.verify(problem, "exact .intro").status != "proved"


def test_unknown_theorem_command_is_refused_by_name(solver):
    problems = load_problems(solver, (CASES_DIRECTORY / "runs/compfiles_style.lean").read_text())
    assert solver.verify(problems["helper"], "rfl").status == "proved"
    row = solver.verify(problems["contest_p1"], "omega")
    assert row.status == "invalid"
    assert "`problem`" in row.message


def test_problems_of_a_file_with_a_missing_import_keep_their_ids(solver):
    text = (
        "import Mathlib\ntheorem a (x : ℝ) : ∑ k ∈ s, k = x := sorry\ntheorem b : True := sorry\n"
    )
    rows = solver.verify_many((problem, "simp") for problem in load_problems(solver, text).values())
    assert [(row.id, row.reason) for row in rows] == [("a", "import"), ("b", "import")]


def test_commands_and_attributes_of_a_project_are_read(tmp_path, environment):
    (tmp_path / "lakefile.toml").write_text('name = "p"\n')
    (tmp_path / "Contest.lean").write_text(
        'syntax declModifiers "problem " declId declSig declVal : command\n'
        "macro_rules | `(command| $m:declModifiers problem $n:declId $s:declSig $v:declVal) =>\n"
        "              `(command| $m:declModifiers theorem $n:declId $s:declSig $v:declVal)\n"
        'macro "problem_file" : command => `(section)\n'
        'macro "category" : attr => `(attr| inline)\n'
    )
    (library := tmp_path / ".lake/build/lib/lean").mkdir(parents=True)
    lean = environment.lean.prefix / "bin/lean"
    subprocess.run(
        [lean, "Contest.lean", "-o", library / "Contest.olean"], cwd=tmp_path, check=True
    )
    text = "import Contest\nproblem_file\n@[category] def k := 1\n/-- Q -/\nproblem p1 (n : Nat) : n < n + k := by sorry\n"
    with Solver(tmp_path, workers=1, cache=False) as solver:
        problem = load_problems(solver, text)["p1"]
        assert problem.informal == "Q"
        assert solver.verify(problem, "simp [k]").status == "proved"
        assert solver.verify(problem, text.replace("sorry", "simp [k]")).status == "proved"


def test_memory_is_linear_in_the_size_of_a_file(solver):
    problem_count = 1000
    text = f"/- {'header ' * 100_000}-/\ndef k := 1\n" + "".join(
        f"theorem t{n} : k + {n} = {n + 1} := sorry\n" for n in range(problem_count)
    )
    commands = solver.outline_problem_file(text)
    tracemalloc.start()
    entries = list(split_problem_file("x.lean", text, commands))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(entries) == problem_count
    assert peak_bytes < 10 * len(text)
    row = solver.verify(entries[-1].problem, "rfl")
    assert row.status == "proved"
    assert "theorem" not in row.header
