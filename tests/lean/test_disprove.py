import pytest

from ragsolver import Problem

# The header and the statement of false problems.
FALSE_PROBLEMS = {
    "universe": ("", "theorem t.{u} (α : Type u) (l : List α) (n : Nat) : n = 2"),
    "sort": ("universe u", "theorem t {α : Sort u} (a : α) (n : Nat) : n = 2"),
    "dependent_values": ("", "theorem t.{u, v} {α : Type u} {β : Type v} (f : α → β) (p : α → Prop) (o : Option α) (n : Nat) : n = 2"),
    "dependent_index": ("", "theorem t (n : Nat) (i : Fin (n + 1)) (s : String) : n = 2"),
    "dependent_proof": ("", "theorem t (n : Nat) (h : n < 2) : #[5, 6][n]'h = 5"),
    "distinct_elements": ("", "theorem t.{u} (α : Type u) (a b : α) : a = b"),
    "list_elements": ("", "theorem t.{u} (α : Type u) (l : List α) : l.reverse = l"),
    "instance": ("", "theorem t.{u} {α : Type u} [Inhabited α] [e : DecidableEq α] (n : Nat) : n = 2"),
    "missing_instance": ("", "theorem t.{u} {α : Type u} [Add α] (n : Nat) : n = 2"),
    "proposition_instance": ("", "theorem t.{u} {α : Type u} [Nonempty α] (n : Nat) [NeZero n] : n = 1"),
    "variable": ("variable {n : Nat}", "theorem t (m : Nat) : n + m = m"),
    "include": ("variable (n : Nat) (h : 3 < n)\ninclude h", "theorem t : n = 4"),
    "instance_variable": ("universe u\nvariable {α : Type u} [BEq α] [Inhabited α]", "theorem t (l : List α) : l.length = 0"),
    "namespace": ("namespace N\ndef two := 2", "theorem t (n : Nat) : n = two"),
    "mutual": ("", "mutual\ntheorem s (n : Nat) : n = n := rfl\ntheorem t (n : Nat) : n < 4 := sorry\nend"),
    "where": ("", "theorem t (n : Nat) : n < 4 ∧ True where\n  left := sorry\n  right := trivial"),
    "where_helper": ("", "theorem t (n : Nat) : n < 4 := sorry\nwhere helper : True := trivial"),
    "alternatives": ("", "theorem t : ∀ n : Nat, n < 4\n  | 0 => sorry\n  | n + 1 => sorry"),
    "match": ("", "theorem t (n : Nat) : match n with\n  | 0 => True\n  | k + 1 => k = 0"),
    "do_block": ("", "theorem t (n : Nat) : n = Id.run do let mut x := n\n                                    x := x + 1\n                                    return x"),
    "indented": ("section\n  variable (m : Nat)", "  theorem t (n : Nat) :\n      let k := n + m\n      k < 4 := sorry"),
}  # fmt: skip


@pytest.fixture(scope="module")
def results(solver, tmp_path_factory):
    path = tmp_path_factory.mktemp("disprove") / "disprove.toml"
    path.write_text('stages = [{ name = "disprove" }]')
    return {
        name: solver.prove(Problem(id="t", header=header, statement=statement), str(path))
        for name, (header, statement) in FALSE_PROBLEMS.items()
    }


@pytest.mark.parametrize("name", FALSE_PROBLEMS)
def test_false_statement_is_disproved(results, name):
    assert results[name].status == "disproved", results[name].message


def test_disproof_names_its_witnesses(results):
    assert "@claim PUnit inferInstance inferInstance 0)" in results["instance"].lean_code


def test_plain_lean_accepts_a_disproof_with_inferred_instances(results, plain_lean):
    assert plain_lean(results["instance_variable"].lean_code)


def test_auto_configuration_disproves_a_universe_polymorphic_statement(solver):
    problem = Problem(id="t", statement=FALSE_PROBLEMS["universe"][1])
    assert solver.prove(problem, timeout=10).status == "disproved"
