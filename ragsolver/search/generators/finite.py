"""Moves for finite domains: bounds and case splits, enumerated sets, and residues."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import isqrt, lcm, prod

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.definitions import get_defined_symbol
from ragsolver.search.algebra.evaluation import evaluate_term, to_rational
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES
from ragsolver.search.move import HaveStep, Move, OptionalStep
from ragsolver.search.terms import (
    Term,
    apply_operator,
    create_number,
    join_terms,
    negate_proposition,
)

_MAX_BOUND_COST = 2  # The cost limit for the proof of a conjectured bound.
_SMALL_CASE_COUNT, _MAX_CASES, _MAX_DECIDED_VALUES = 10, 130, 100_000


def _select_integer_variables(goal: Goal) -> list[Term]:
    return [
        v
        for v in assignments.select_numeric_variables(goal.variables, goal.propositions)
        if v.type in INTEGER_TYPES
    ]


def _parse_linear_bound(hypothesis: Term, variable: Term) -> tuple[int, int] | None:
    """Return `(a, b)` such that `hypothesis` is equivalent to `0 ≤ a * variable + b`."""
    hypothesis = negate_proposition(hypothesis.args[0]) if hypothesis.head == "¬" else hypothesis
    operations = {symbol for symbol in hypothesis.symbols if symbol[0] not in "#$"}
    linear_operations = {"+", "*"} if variable.type == "Nat" else {"+", "*", "-", "neg"}
    if (
        hypothesis.head not in ("<", "≤")
        or hypothesis.free_variables != {variable.head}
        or operations - linear_operations - {"Prop", variable.type, "<", "≤"}
    ):
        return None
    left, right = hypothesis.args
    differences = [
        evaluate_term(right, {variable.head: x}) - evaluate_term(left, {variable.head: x})
        for x in (0, 1, 99)
    ]
    slope = differences[1] - differences[0]
    intercept = differences[0] - 1 if hypothesis.head == "<" else differences[0]
    return (slope, intercept) if slope and differences[2] == differences[0] + 99 * slope else None


def compute_bounds(goal: Goal, variable: Term) -> tuple[int | None, int | None]:
    """Return the minimum and maximum that the linear hypotheses in `variable` alone allow."""
    linear_bounds = [
        bound
        for _, hypothesis in goal.hypotheses
        if (bound := _parse_linear_bound(hypothesis, variable))
    ]
    lower_bounds = [-(b // a) for a, b in linear_bounds if a > 0]
    if variable.type == "Nat":
        lower_bounds.append(0)
    upper_bounds = [b // -a for a, b in linear_bounds if a < 0]
    return max(lower_bounds, default=None), min(upper_bounds, default=None)


def propose_fixed_values(goal: Goal) -> Iterator[Move]:
    """Substitute each integer variable whose bounds allow only one value."""
    for variable, minimum, maximum in _list_ranges(goal):
        if minimum == maximum:
            yield Move(f"obtain rfl : {apply_operator('=', variable, minimum)} := by omega")


def propose_bounds(goal: Goal) -> Iterator[Move]:
    """Conjecture each variable's range from the solutions of the hypotheses."""
    integer_variables, hypotheses = _select_integer_variables(goal), goal.propositions[:-1]
    is_inequality = goal.target.head in ("<", "≤") and any(
        not arg.free_variables for arg in goal.target.args
    )
    if not 0 < len(integer_variables) <= 4 or (
        is_inequality and set(integer_variables) & set(goal.target.args)
    ):
        return
    variables = tuple(
        dict.fromkeys(
            [*integer_variables, *assignments.select_numeric_variables(goal.variables, hypotheses)]
        )
    )
    lower_name, upper_name = goal.generate_fresh_names("b", 2)
    constants = sorted({n for f in hypotheses for term in f.walk_subterms() if (n := term.numeral)})
    solutions, searched_width = assignments.search_grid(
        variables, tuple(assignments.select_computable(variables, hypotheses)), 200
    )
    for variable in integer_variables:
        minimum, maximum = compute_bounds(goal, variable)
        if minimum is not None and maximum is not None and maximum - minimum < _MAX_CASES:
            continue
        solution_values = [assignment[variable.head] for assignment in solutions] or [0]
        width = max(map(abs, solution_values))
        if len(solutions) >= 200 or (len(solutions) > 8 and width > searched_width * 0.4):
            continue
        loose_bounds = [
            n for n in (*map(isqrt, constants[-1:]), *constants[-3:]) if width < n < 2000
        ]
        ranges = [
            (min(solution_values), max(solution_values)),
            *((-n, n) for n in loose_bounds[:1] + loose_bounds[-1:]),
        ]
        for rank, (first, last) in enumerate(dict.fromkeys(ranges)):
            # Strict bounds stay sharp when they are cast to the reals.
            lower_bound = apply_operator("<", create_number(first - 1, variable.type), variable)
            conjectures = [(lower_name, lower_bound)] if minimum is None else []
            if maximum is None or maximum - last >= _MAX_CASES:
                conjectures.append((upper_name, apply_operator("<", variable, last + 1)))
            steps = (
                HaveStep(name, str(conjecture), max_cost=_MAX_BOUND_COST)
                for name, conjecture in conjectures
            )
            yield Move(*steps, extra_cost=min(rank, 1), subject=variable.name)


def _list_ranges(goal: Goal) -> list[tuple[Term, int, int]]:
    """Return each bounded integer variable with its minimum and maximum, narrowest first."""
    ranges = [
        (variable, *compute_bounds(goal, variable)) for variable in _select_integer_variables(goal)
    ]
    bounded_ranges = [(v, a, b) for v, a, b in ranges if a is not None and b is not None and a <= b]
    return sorted(bounded_ranges, key=lambda entry: entry[2] - entry[1])


def propose_range_decision(goal: Goal) -> Iterator[Move]:
    """Let the kernel enumerate all values of the bounded natural numbers."""
    ranges = [entry for entry in _list_ranges(goal) if entry[0].type == "Nat"]
    heads = {variable.head for variable, _, _ in ranges}
    if (
        not ranges
        or goal.target.free_variables - heads
        or prod(b + 1 for _, _, b in ranges) > _MAX_DECIDED_VALUES
    ):
        return
    hypotheses = [
        (name, hypothesis)
        for name, hypothesis in goal.hypotheses
        if hypothesis.free_variables <= heads and hypothesis.symbols.isdisjoint(("Real", "∀"))
    ]
    binders = "".join(f"∀ {variable} ≤ {maximum}, " for variable, _, maximum in ranges)
    proposition = join_terms("→", [*(hypothesis for _, hypothesis in hypotheses), goal.target])
    arguments = [f"{variable} (by omega)" for variable, _, _ in ranges] + [n for n, _ in hypotheses]
    name = goal.generate_fresh_names("all")[0]
    # With many hypotheses, the `Decidable` instance is larger than Lean allows by default.
    option_prefix = (
        "set_option synthInstance.maxSize 2000 in " if len(ranges) + len(hypotheses) > 3 else ""
    )
    yield Move(
        f"have {name} : {binders}{proposition} := by {option_prefix}decide +kernel",
        f"exact {name} {' '.join(arguments)}",
        close=True,
    )


def _format_value_split(subject: Term, values: Sequence[int], pattern: str) -> str:
    """Return a tactic that splits on each of `values`. It needs no Mathlib."""
    disjunction = join_terms("∨", [apply_operator("=", subject, n) for n in values])
    return f"rcases (by omega : {disjunction}) with {' | '.join([pattern] * len(values))}"


def _format_interval_split(variable: Term, minimum: int, maximum: int) -> str:
    if maximum - minimum < _SMALL_CASE_COUNT:
        return _format_value_split(variable, range(minimum, maximum + 1), "rfl")
    lower_bound = apply_operator("≤", create_number(minimum, variable.type), variable)
    upper_bound = apply_operator("≤", variable, maximum)
    # `interval_cases using` cannot read a bound whose proof is still to be elaborated.
    return (
        f"(obtain ⟨_, _⟩ : {lower_bound} ∧ {upper_bound} := (by omega); interval_cases {variable})"
    )


def propose_interval_cases(goal: Goal) -> Iterator[Move]:
    """Split on the values of bounded integer variables."""
    ranges = _list_ranges(goal)
    for rank, (variable, minimum, maximum) in enumerate(ranges[:2]):
        if maximum - minimum < 4 * _MAX_CASES:
            split = _format_interval_split(variable, minimum, maximum)
            # A wide split is slow to fail, so its higher cost lets a tighter bound be tried first.
            is_wide = maximum - minimum >= 2 * _SMALL_CASE_COUNT
            yield Move(f"{split} <;> $finish", close=True, extra_cost=rank + 2 if is_wide else rank)
            if not is_wide:
                yield Move(split, extra_cost=rank + 1)
    if len(ranges) > 1 and prod(b - a + 1 for _, a, b in ranges[:3]) < 4 * _MAX_CASES:
        split = " <;> ".join(_format_interval_split(*entry) for entry in ranges[:3])
        yield Move(f"{split} <;> $finish", close=True, extra_cost=2)


def propose_divisor_cases(goal: Goal) -> Iterator[Move]:
    """Split on a natural number that divides a numeral, or is a factor of one."""
    lemma_name, name = goal.generate_fresh_names("d", 2)
    divisibilities = []
    for hypothesis_name, hypothesis in goal.hypotheses:
        if hypothesis.head == "∣":
            divisibilities.append((hypothesis.args[0], hypothesis.args[1], hypothesis_name))
        elif hypothesis.head == "=" and hypothesis.args[0].head == "*":
            divisibilities.append(
                (hypothesis.args[0].args[0], hypothesis.args[1], f"⟨_, {hypothesis_name}.symm⟩")
            )
    for divisor, dividend, proof in divisibilities:
        if divisor.type == "Nat" and divisor.free_variables and dividend.numeral in range(1, 5000):
            values = sorted(evaluate_term(Term("Nat.divisors", "", dividend)))
            disjunction = " ∨ ".join(f"d = {n}" for n in values)
            pattern = " | ".join(["rfl" if divisor.is_variable else name] * len(values))
            lemma = f"∀ d ≤ {dividend}, d ∣ {dividend} → {disjunction}"
            lemma_step = f"have {lemma_name} : {lemma} := by decide +kernel"
            arguments = f"{divisor.argument_text} (Nat.le_of_dvd (by decide) {proof}) {proof}"
            split = f"rcases {lemma_name} {arguments} with {pattern} <;> clear {lemma_name}"
            yield Move(lemma_step, f"{split} <;> $finish", close=True, subject=str(divisor))
            yield Move(
                lemma_step,
                split,
                extra_cost=1 + len(values) // _SMALL_CASE_COUNT,
                subject=str(divisor),
            )


def propose_exponent_bounds(goal: Goal) -> Iterator[Move]:
    """Bound an exponent by the largest numeral, if its power is a summand or factor of it."""
    largest = max((n for term in goal.subterms if (n := term.numeral)), default=0)
    steps = []
    powers = [
        p for p in goal.subterms if p.head == "^" and p.type == "Nat" and p.args[1].free_variables
    ]
    for power, name in zip(powers, goal.generate_fresh_names("small", 3), strict=False):
        if (base := power.args[0].numeral) and base > 1 and largest < 10**40:
            limit = next(k for k in range(200) if base**k > largest)
            divisibility_step = (
                f"have := Nat.le_of_dvd (by decide) (show {power} ∣ {largest} by $divides)\n  "
            )
            steps += [
                OptionalStep(
                    f"have {name} : {power.args[1]} < {limit} := by\n  {hint}"
                    f"exact (Nat.pow_lt_pow_iff_right (by decide : 1 < {base})).1 (by omega)"
                )
                for hint in ("", divisibility_step)
            ]
    if steps:
        yield Move(*steps)


def _find_predicate_sets(goal: Goal) -> Iterator[tuple[Term, Term, Term, str]]:
    """Yield each set defined by a predicate, its variable, the predicate and a tactic prefix."""
    for name, hypothesis in goal.hypotheses:
        head = get_defined_symbol(hypothesis)
        if not head or hypothesis.args[1].head not in ("↔", "="):
            continue
        variable, (left, right) = hypothesis.args[0], hypothesis.args[1].args
        if left.head == "∈":
            yield left.args[1], variable, right, f"rw [{name}]\nsimp only ["
        for term in goal.subterms:
            if term.head == "Set.toFinset" and term.args[0].head == "Set.preimage":
                function, image = term.args[0].args
                if function.head == head and image.head == "Singleton.singleton":
                    lemmas = f"Set.mem_toFinset, Set.mem_preimage, Set.mem_singleton_iff, {name}, "
                    yield (
                        term,
                        variable,
                        apply_operator("=", right, image.args[0]),
                        f"simp only [{lemmas}",
                    )


def propose_set_enumeration(goal: Goal) -> Iterator[Move]:
    """Enumerate a finite set that a hypothesis defines by a predicate."""
    name = goal.generate_fresh_names("listed")[0]
    for collection, variable, condition, unfolding in _find_predicate_sets(goal):
        if condition.free_variables != {variable.head}:
            continue
        if variable.type in INTEGER_TYPES:
            solutions = assignments.search_grid((variable,), (condition,), 400)[0]
        else:
            solutions = assignments.sample_solutions([variable], condition.split_operands("∧"), 12)
        elements = sorted(
            {
                x
                for assignment in solutions
                if (x := to_rational(assignment[variable.head])) is not None
            }
        )
        element = goal.generate_fresh_names(variable.name)[0]
        initial_tactic = f"ext {element}\n{unfolding}"
        if len(elements) <= 12 and len(solutions) < 400:
            enumeration = ", ".join(create_number(x, variable.type).argument_text for x in elements)
            lemmas = "Finset.mem_insert, Finset.mem_singleton, Finset.notMem_empty]"
            have_step = HaveStep(
                name,
                f"{collection} = {f'{{{enumeration}}}' if elements else '∅'}",
                initial_tactic + lemmas,
            )
            yield Move(have_step, f"simp only [{name}] at *")
        if elements and variable.type in INTEGER_TYPES and len(solutions) < 400:
            first, last = (
                create_number(x, variable.type).argument_text for x in (elements[0], elements[-1])
            )
            predicate = Term("fun", "", variable, condition)
            enumeration = f"(Finset.Icc {first} {last}).filter ({predicate})"
            lemmas = "Finset.mem_filter, Finset.mem_Icc]"
            have_step = HaveStep(name, f"{collection} = {enumeration}", initial_tactic + lemmas)
            yield Move(
                have_step, f"simp only [{name}] at *", extra_cost=1 if len(elements) <= 12 else 0
            )


def _collect_moduli(goal: Goal) -> list[int]:
    moduli = [2] if any(term.head in ("Even", "Odd") for term in goal.subterms) else []
    for term in goal.subterms:
        index = {"%": 1, "∣": 0, "/": 1}.get(term.head)
        if index is None or not term.free_variables or term.args[index].type not in INTEGER_TYPES:
            continue
        if isinstance(modulus := evaluate_term(term.args[index]), int) and modulus > 1:
            moduli.append(modulus)
    return list(dict.fromkeys(moduli))


def _find_obstructing_modulus(goal: Goal, variables: list[Term]) -> int | None:
    """Return a modulus at which the equations among the hypotheses have no solution."""
    equations = [f for _, f in goal.hypotheses if f.head == "=" and f.args[0].type in INTEGER_TYPES]
    equations = assignments.select_computable(variables, equations)
    for modulus in (2, 3, 4, 5, 7, 8, 9, 11, 13, 16) if equations else ():
        if modulus ** len(variables) > 600:
            break
        congruences = [
            apply_operator("=", *(apply_operator("%", side, modulus) for side in e.args))
            for e in equations
        ]
        heads = [variable.head for variable in variables]
        points = product(range(modulus, 2 * modulus), repeat=len(variables))
        if not any(
            all(evaluate_term(t, dict(zip(heads, p, strict=True))) for t in congruences)
            for p in points
        ):
            return modulus
    return None


def propose_residue_cases(goal: Goal) -> Iterator[Move]:
    """Write each variable as `m * q + r`, with a case for each feasible `r`."""
    variables = _select_integer_variables(goal)
    if not 0 < len(variables) <= 3:
        return
    moduli = _collect_moduli(goal)
    candidate_moduli = [*moduli[:2], lcm(*moduli), _find_obstructing_modulus(goal, variables)]
    quotients = goal.generate_fresh_names("q", len(variables))
    for modulus in dict.fromkeys(m for m in candidate_moduli if m and m > 1):
        splits, case_count = [], 1
        for variable, quotient in zip(variables, quotients, strict=True):
            constraints = [
                f
                for _, f in goal.hypotheses
                if f.free_variables == {variable.head}
                and f.head in ("=", "∣", "¬", "≠")
                and f.symbols & {"%", "∣"}
                and "^" not in f.symbols
            ]
            remainders = [
                r
                for r in range(min(modulus, 1000))
                if any(
                    all(
                        evaluate_term(f, {variable.head: r + modulus * k}) is not False
                        for f in constraints
                    )
                    for k in range(12)
                )
            ]
            case_count *= len(remainders)
            disjunction = " ∨ ".join(
                f"{variable} = {modulus} * {quotient} + {r}" for r in remainders
            )
            pattern = " | ".join(["rfl"] * len(remainders))
            proof = f"⟨{variable} / {modulus}, by omega⟩"
            splits.append(
                f"obtain ⟨{quotient}, {pattern}⟩ : ∃ {quotient}, {disjunction} := {proof}"
            )
        if 0 < case_count <= _MAX_CASES:
            # The semicolon would otherwise bind to the term before it.
            split = " <;> ".join(f"({tactic})" for tactic in splits)
            yield Move(f"{split} <;> $expand", close=True)
            if case_count <= 6:
                yield Move(split, extra_cost=2)


def _format_power_cycle(power: Term, modulus: int, name: str) -> tuple[list[str], str] | None:
    """Return steps that reduce the exponent by its period, and a case split on the remainder."""
    base, exponent = power.args
    if not isinstance(factor := evaluate_term(base), int):
        return None
    remainders = [1 % modulus]
    while (next_remainder := remainders[-1] * factor % modulus) not in remainders:
        if len(remainders) >= 3 * _SMALL_CASE_COUNT:
            return None
        remainders.append(next_remainder)
    start = remainders.index(next_remainder)
    period = len(remainders) - start
    periodic_part = apply_operator("-", exponent, start) if start else exponent
    quotient, remainder = (apply_operator(head, periodic_part, period) for head in "/%")
    a, pow_add, index = base.argument_text, f"{power.type}.pow_add", f"{period} * k + r"
    shift = f" + {start}" if start else ""
    rewrites = ", ".join(f"{pow_add} _ ({index}) {n}" for n in (len(remainders), start) if n)
    lemma_steps = [
        f"have {name} (k r : Nat) :\n"
        f"    {a} ^ ({index}{shift}) % {modulus} = {a} ^ (r{shift}) % {modulus}"
        " := by\n  induction k with\n  | zero => simp\n  | succ k ih =>\n"
        f"    rw [← ih, show {period} * (k + 1) + r{shift} = {index} + {len(remainders)}"
        " by omega]\n"
        f"    rw [{rewrites}]\n    generalize {a} ^ ({index}) = x\n    omega",
        f"specialize {name} ({quotient}) ({remainder})",
        f"rw [show {period} * ({quotient}) + {remainder}{shift} = {exponent} by omega] at {name}",
    ]
    split = _format_value_split(remainder, range(period), f"{name}r")
    return lemma_steps, f"{split} <;> (rw [{name}r] at {name}; try simp at {name})"


def propose_power_cycles(goal: Goal) -> Iterator[Move]:
    """Use the periodicity of `a ^ n` modulo a numeral of the goal."""
    powers = [
        p
        for p in goal.subterms
        if p.head == "^" and p.type in INTEGER_TYPES and p.args[1].free_variables
    ]
    names = goal.generate_fresh_names("cycle", 2)
    for modulus in _collect_moduli(goal)[:3]:
        cycles = [
            c
            for p, name in zip(powers, names, strict=False)
            if (c := _format_power_cycle(p, modulus, name))
        ]
        if cycles:
            steps = [step for steps, _ in cycles for step in steps]
            split = " <;> ".join(split for _, split in cycles)
            yield Move(*steps, f"{split} <;> $finish", close=True)
