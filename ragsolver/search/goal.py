"""An open goal, as the worker describes it."""

from dataclasses import dataclass, field
from functools import cached_property

from ragsolver.lean.protocol import GoalDescription
from ragsolver.search.terms import Term


@dataclass(frozen=True)
class Goal:
    """Equality compares the context and the target, and ignores the worker's `state` id."""

    state: int = field(compare=False)
    variables: tuple[Term, ...]
    hypotheses: tuple[tuple[str, Term], ...]
    target: Term
    has_inaccessible_names: bool
    """Whether a variable or a hypothesis has no name that a tactic could use."""
    definitions: tuple[str, ...]
    """The problem's own definitions that the goal depends on."""

    @classmethod
    def decode(cls, data: GoalDescription) -> Goal:
        return cls(
            data.state,
            tuple(map(Term.decode, data.variables)),
            tuple((name, Term.decode(hypothesis)) for name, hypothesis in data.hypotheses),
            Term.decode(data.target),
            data.has_inaccessible_names,
            tuple(data.definitions),
        )

    @cached_property
    def propositions(self) -> list[Term]:
        """The hypotheses, followed by the target."""
        return [*(hypothesis for _, hypothesis in self.hypotheses), self.target]

    @cached_property
    def subterms(self) -> list[Term]:
        """The distinct subterms of `propositions` that contain no bound variable."""
        variable_heads = {variable.head for variable in self.variables}
        terms = (
            term
            for proposition in reversed(self.propositions)
            for term in proposition.walk_subterms()
        )
        return [term for term in dict.fromkeys(terms) if term.free_variables <= variable_heads]

    def generate_fresh_names(self, prefix: str, count: int = 1) -> list[str]:
        """Return `count` names that start with `prefix` and are unused in the local context."""
        used_names = {name for name, _ in self.hypotheses} | {v.name for v in self.variables}
        names = (f"{prefix}{index or ''}" for index in range(len(used_names) + count + 1))
        return [name for name in names if name not in used_names][:count]
