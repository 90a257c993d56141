"""The rules of `configs/moves.toml`, and the moves that each proposes for a goal."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import product
from string import Template

from ragsolver.search.goal import Goal
from ragsolver.search.move import Move, MoveGenerator, OptionalStep
from ragsolver.search.terms import Term
from ragsolver.settings import CONFIGS, ConfigModel, load_toml

_MAX_MATCHES = 6


class Pattern(ConfigModel):
    """Tactic templates, expanded once or for each subterm or hypothesis with a given head."""

    steps: list[str] = []
    each: str | None = None
    fact: str | None = None
    of: list[str] = []
    varying: bool = False

    def expand_steps(self, goal: Goal, fresh_names: Iterator[str]) -> Iterator[list[str]]:
        """Yield `steps` with their placeholders filled, once for each match in `goal`."""
        subjects: list[tuple[str, Term]] = [("", goal.target)]
        if self.each:
            subjects = [("", term) for term in goal.subterms if term.head == self.each]
        elif self.fact:
            subjects = [
                (name, hypothesis)
                for name, hypothesis in goal.hypotheses
                if hypothesis.head == self.fact
            ]
        if self.of:
            subjects = [(n, t) for n, t in subjects if (t.args or [t])[0].type in self.of]
        if self.varying:
            subjects = [(name, term) for name, term in subjects if term.args[-1].free_variables]
        for name, term in subjects[:_MAX_MATCHES]:
            placeholders = dict(zip("abc", (arg.argument_text for arg in term.args), strict=False))
            placeholders |= {
                "t": term.argument_text,
                "fact": name,
                "h": next(fresh_names),
                "k": next(fresh_names),
            }
            placeholders["definitions"] = ", ".join(goal.definitions)
            yield [
                Template(s).safe_substitute(placeholders).removesuffix(" []") for s in self.steps
            ]


class Rule(Pattern):
    """An entry of `[[rules]]`. docs/auto.md describes its keys."""

    name: str
    cost: int
    heartbeats: int = 2000
    generator: str | None = None
    close: bool = False
    safe: bool = False
    once: bool = False
    has: list[str] = []
    target: list[str] = []
    ground: bool = False
    premises: int = 0

    def is_applicable(self, goal: Goal, symbols: frozenset[str]) -> bool:
        return (
            all(not symbols.isdisjoint(alternatives.split("|")) for alternatives in self.has)
            and (not self.target or goal.target.head in self.target)
            and not (self.ground and goal.target.free_variables)
        )

    def generate_premise_moves(self, names: list[str]) -> Iterator[Move]:
        """Expand `$premise` to each of `names` in turn, and `$premises` to all of them."""
        for name in names if any(re.search(r"\$premise\b", s) for s in self.steps) else names[:1]:
            placeholders = {"premise": name, "premises": ", ".join(names)}
            yield Move(
                *(Template(s).safe_substitute(placeholders) for s in self.steps), close=self.close
            )

    def generate_moves(self, goal: Goal) -> Iterator[Move]:
        if self.generator:
            module, name = self.generator.split(".")
            propose_moves: MoveGenerator = getattr(
                import_module(f"ragsolver.search.generators.{module}"), name
            )
            yield from propose_moves(goal)
            return
        for steps in self.expand_steps(
            goal, iter(goal.generate_fresh_names("h", 2 * _MAX_MATCHES))
        ):
            move_steps = (
                OptionalStep(s.removeprefix("try ")) if s.startswith("try ") else s for s in steps
            )
            yield Move(*move_steps, close=self.close)


class RuleSet(ConfigModel):
    choices: dict[str, list[str]]
    facts: list[Pattern]
    rules: list[Rule]

    def expand_choices(self, tactic: str) -> Iterator[str]:
        """Yield `tactic` with each combination of the `choices` that it refers to."""
        names = [name for name in self.choices if f"${name}" in tactic]
        for combination in product(*(self.choices[name] for name in names)):
            yield Template(tactic).safe_substitute(dict(zip(names, combination, strict=True)))


@cache
def load_rule_set() -> RuleSet:
    return load_toml(RuleSet, CONFIGS / "moves.toml")
