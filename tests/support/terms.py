"""Builds terms and goals from a small subset of Lean's syntax, with no Lean process."""

import re

from ragsolver.search.goal import Goal
from ragsolver.search.printer import INFIX_PRECEDENCES, MAX_PRECEDENCE, RELATION_PRECEDENCE
from ragsolver.search.terms import Term

_TOKEN = re.compile(r"[\w.]+|=>|\S")
_PREDICATES = ("Even", "Odd", "Nat.Prime", "True", "False")


def _assign_type(term, type_):
    """Give `type_` to the subterms of `term` that have none yet."""
    if term.type:
        return term
    return Term(term.head, type_, *(_assign_type(arg, type_) for arg in term.args))


class _Parser:
    def __init__(self, text, types, default_type):
        self.tokens, self.types, self.default_type = _TOKEN.findall(text), dict(types), default_type

    def parse_expression(self, min_precedence=0):
        left = self.parse_application()
        while self.tokens and INFIX_PRECEDENCES.get(self.tokens[0], [-1])[0] >= min_precedence:
            head = self.tokens.pop(0)
            precedence, _, right_minimum = INFIX_PRECEDENCES[head]
            right = self.parse_expression(right_minimum)
            if head == "^":
                left = Term(head, left.type, left, _assign_type(right, "Nat"))
            elif precedence > RELATION_PRECEDENCE:
                left = _assign_type(Term(head, "", left, right), left.type or right.type)
            else:
                type_ = left.type or right.type or self.default_type
                left = Term(head, "Prop", _assign_type(left, type_), _assign_type(right, type_))
        return left

    def parse_application(self):
        function, args = self.parse_atom(), []
        while self.tokens and re.match(r"[\w(]", self.tokens[0]):
            args.append(self.parse_atom())
        if not args:
            return function
        if function.is_variable:
            *domains, codomain = function.type.split(" → ")
            return Term(function.head, codomain, *map(_assign_type, args, domains, strict=True))
        argument_type = "Real" if function.head.startswith("Real.") else "Nat"
        args = [_assign_type(arg, argument_type) for arg in args]
        return Term(function.head, "Prop" if function.head in _PREDICATES else args[-1].type, *args)

    def parse_atom(self):
        token = self.tokens.pop(0)
        if token == "(":
            term = self.parse_expression()
            if self.tokens.pop(0) == ":":
                type_, _ = self.tokens.pop(0), self.tokens.pop(0)
                is_cast = term.type not in ("", type_)
                return Term("cast", type_, term) if is_cast else _assign_type(term, type_)
            return term
        if token in ("∀", "∃", "fun"):
            (name, _, type_, _), self.tokens = self.tokens[:4], self.tokens[4:]
            self.types[name] = type_
            body = _assign_type(self.parse_expression(), self.default_type)
            return Term(token, body.type, Term(f"${name}", type_), body)
        if token in ("-", "¬"):
            operand = self.parse_expression(75 if token == "-" else MAX_PRECEDENCE)
            return Term("neg" if token == "-" else token, operand.type, operand)
        if token.isdigit():
            return Term(f"#{token}", "")
        if token in self.types:
            return Term(f"${token}", self.types[token])
        return Term(token, "Prop" if token in _PREDICATES else "Real")


def parse_term(text, default_type="Nat", **types):
    """Parse `text`. `types` gives the type of each free variable."""
    return _assign_type(_Parser(text, types, default_type).parse_expression(), default_type)


def parse_goal(text, *, definitions=(), has_inaccessible_names=False, state=0):
    """Parse `x y : T; h : p ⊢ q`. A name that starts with `h` is a hypothesis."""
    context, _, target = text.rpartition("⊢")
    types, hypotheses = {}, []
    for entry in filter(str.strip, context.split(";")):
        names, _, type_ = (part.strip() for part in entry.partition(":"))
        if names.startswith("h"):
            hypotheses.append((names, parse_term(type_, **types)))
        else:
            types |= dict.fromkeys(names.split(), type_)
    variables = tuple(Term(f"${name}", type_) for name, type_ in types.items())
    target = parse_term(target, **types)
    return Goal(state, variables, tuple(hypotheses), target, has_inaccessible_names, definitions)
