"""Every library name in the source and in `configs/` must be current in the project."""

import ast
import re
import tomllib

import pytest

from ragsolver.lean.protocol import ListDeclarationsRequest
from ragsolver.support.deadline import Deadline
from tests.support.helpers import ROOT

SOURCE_PATTERNS = [
    "search/**/*.py",
    "strategies/stages/disprove.py",
    "strategies/statement_lints.py",
]
IDENTIFIER = re.compile(r"(?<![\w$.])(?:_root_\.)?([A-Za-z]\w*(?:\.[A-Za-z]\w*)*)")
# Tactics, options, simp sets, and strings that are not Lean.
NOT_CONSTANTS = {
    "by_cases", "by_contra", "expose_names", "field_simp", "fun_induction", "infer_instance",
    "interval_cases", "linear_combination", "norm_cast", "norm_num", "push_cast", "ring_nf",
    "set_option", "simp_all", "parity_simps", "exponentiation.threshold", "synthInstance.maxSize",
    "maxRecDepth", "ringSteps", "Prop", "Type", "Sort", "Infeasible", "moves.toml",
    "ragsolver.search.generators", "primal_feasibility_tolerance", "division_by_zero",
    "nat_subtraction", "zero_exponent", "Lean",
}  # fmt: skip
# Prefixes that the source tests for or completes, and the names that it builds at run time.
PREFIXES = {"Int.sub", "le_of", "sub_", "Nat.gcd_dvd_"}
COMPOSED_NAMES = {
    "Nat.pow_add", "Int.pow_add", "Int.mul_pos", "Int.mul_nonneg", "Rat.mul_pos", "Rat.mul_nonneg",
    }  # fmt: skip
LOWERCASE_NAMES = {"abs", "ite", "dite", "absurd", "rfl"}
# Alternatives for older versions of Mathlib.
OLDER_NAMES = {"setOf", "Set.mem_setOf_eq", "Set.mem_diff"}
# A project may have built only a part of Mathlib. A missing name that matches a pattern is skipped
# if the project lacks the module, which declares or imports it.
OPTIONAL_MODULES = {
    r"Real\.pi_[gl]t_d2": "Mathlib.Analysis.Real.Pi.Bounds",
    r"(Real|Complex)\..*|NNReal.*|Norm\.norm": "Mathlib.Analysis.SpecialFunctions.Log.Base",
    r"Nat\.digits": "Mathlib.Data.Nat.Digits.Defs",
    r"Nat\.fib": "Mathlib.Data.Nat.Fib.Basic",
    r"Nat\.(divisors|properDivisors)": "Mathlib.NumberTheory.Divisors",
}


def generate_source_strings():
    for path in (p for pattern in SOURCE_PATTERNS for p in (ROOT / "ragsolver").glob(pattern)):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        # Docstrings and error messages are prose.
        prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
        prose.update(child for n in nodes if isinstance(n, ast.Raise) for child in ast.walk(n))
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in prose:
                yield node.value


def generate_config_strings():
    moves, updates = (
        tomllib.loads((ROOT / "configs" / name).read_text())
        for name in ("moves.toml", "updates.toml")
    )
    yield from map(" ".join, moves["choices"].values())
    for table in (*moves["facts"], *moves["rules"]):
        for key, value in table.items():
            if key not in ("name", "generator") and not isinstance(value, int):
                yield " ".join(value) if isinstance(value, list) else value
    yield from (rule["replacement"] for rule in updates["rules"])


def collect_library_names():
    """Return the identifiers that have a capital letter, a dot or an underscore."""
    text = "\n".join([*generate_source_strings(), *generate_config_strings()])
    names = {name for name in IDENTIFIER.findall(text) if re.search(r"[A-Z_.]", name)}
    return sorted(
        (names - NOT_CONSTANTS - PREFIXES - OLDER_NAMES) | COMPOSED_NAMES | LOWERCASE_NAMES
    )


@pytest.fixture(scope="module")
def declarations(mathlib_workers, modules):
    imports, declaration_by_name = mathlib_workers.environment.root_imports, {}
    for start in range(0, len(modules), 400):
        request = ListDeclarationsRequest(
            modules=modules[start : start + 400], include_details=False
        )
        rows = mathlib_workers.send_request("elaborator", imports, request, Deadline(300))
        declaration_by_name |= {row.name: row for row in rows}
    return declaration_by_name


@pytest.mark.parametrize("name", collect_library_names())
def test_library_name_exists_and_is_not_deprecated(declarations, require_module, name):
    for pattern, module in OPTIONAL_MODULES.items():
        if name not in declarations and re.fullmatch(pattern, name):
            require_module(module)
    assert name in declarations
    # A deprecated alias still elaborates, but is never the head of a term in a goal.
    assert not declarations[name].deprecated, f"use {declarations[name].successor}"
