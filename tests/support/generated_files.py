"""Seeded Lean files that mix scopes, indentation, comments, strings and declaration forms."""

import random
from dataclasses import dataclass, field
from textwrap import indent

DISTRACTIONS = [
    "-- theorem fake : False := sorry",
    "/- end\n/- namespace Nested -/\ntheorem fake : False := by\n-/",
    "/-! Usage:\n```lean\nexample : True := trivial\n```\n-/",
    'def text$ := "\ntheorem fake : False := sorry -- /-\nend"',
    'def raw$ := r#"a\\" := "#',
    "def quote$ := '\"'",
    "def «theorem $ :=» := 0",
    "#check k",
    "example : ∀ ε : Nat, ε = ε := fun _ => rfl",
    "set_option maxRecDepth 600",
    "mutual\ndef even$ : Nat → Bool\n  | 0 => true\n  | n + 1 => odd$ n\ndef odd$ : Nat → Bool\n  | 0 => false\n  | n + 1 => even$ n\nend",
]
# Each form has a signature, in which C is a number, and a body that leaves it unfinished.
THEOREM_FORMS = [
    (": k = C", " := sorry"),
    (": k = C", " := by\n  sorry"),
    ("\n    : k\n      = C", " :=\n  by admit"),
    (": let x := k; x = C", " := by sorry"),
    (": C = Id.run do\n    let mut s := 0\n    s := s + k\n    return s", " := by\n  sorry"),
    (": ∀ b : Bool, b = true ∨ k = C", "\n  | true | false => sorry"),
    (": k = C ∧ True", " where\n  left := sorry\n  right := sorry"),
    ('(x : Nat := 1) : ":= --".length + k = 5 + C', " := sorry -- end"),
    (".{v} (α : Sort v) (a : α) : k = C", " := sorry"),
    (": n + k = n + C", " := sorry"),
    (": n ≠ C", " := sorry"),
    (": (default : Int) = C", " := sorry"),
]
PROOFS = ["by decide", "by first | rfl | omega | decide | simp +decide", "by sorry", "by omega"]
PREFIXES = ["", "", "", "/-- A `theorem`. -/\n", "private ", "open Nat in\n"]


@dataclass
class GeneratedTheorem:
    name: str
    full_name: str
    proof: str


@dataclass
class GeneratedFile:
    problems: str = ""
    """Each theorem is unfinished."""
    reference: str = ""
    """The same, and after each theorem a copy named `…_attempt` that has the proof."""
    solution: str = ""
    """Each theorem has its proof."""
    theorems: list[GeneratedTheorem] = field(default_factory=list)

    def add_text(self, problems, reference=None, solution=None):
        self.problems += problems
        self.reference += reference or problems
        self.solution += solution or problems


def generate_file(seed, command_count=40):
    rng, file = random.Random(seed), GeneratedFile()
    file.add_text("def k := 0\nvariable (n : Nat)\n")
    scopes, visible_names = [], []
    for index in range(command_count):
        margin, value, choice = " " * rng.choice([0, 0, 2, 4]), rng.randrange(3), rng.random()

        def format_command(text, margin=margin):
            return indent(text, margin) + rng.choice(["\n", "\n\n"])

        if choice < 0.15:
            scopes.append(rng.choice([f"N{index}", ""]))
            opening = f"namespace N{index}\ndef k := {value}" if scopes[-1] else "section"
            file.add_text(format_command(opening))
        elif choice < 0.27 and scopes:
            file.add_text(format_command(f"end {scopes.pop()}"))
            visible_names.clear()
        elif choice < 0.33:
            file.add_text(format_command(f"variable (h{index} : {value} < n)\ninclude h{index}"))
        elif choice < 0.38:
            file.add_text(format_command(f"local instance : Inhabited Int := ⟨{value}⟩"))
        elif choice < 0.55:
            file.add_text(format_command(rng.choice(DISTRACTIONS).replace("$", str(index))))
        else:
            signature, body = rng.choice(THEOREM_FORMS)
            name, prefix, proof = f"t{index}", rng.choice(PREFIXES), rng.choice(PROOFS)
            if visible_names and rng.random() < 0.2:
                proof = f"by\n  have := @{rng.choice(visible_names)}\n  decide"
            signature = (signature if signature[0] == "." else f" {signature}").replace(
                "C", str(value)
            )
            problem = format_command(f"{prefix}theorem {name}{signature}{body}")
            attempt = format_command(f"{prefix}theorem {name}_attempt{signature} := {proof}")
            file.add_text(problem, problem + attempt, attempt.replace("_attempt", ""))
            full_name = ".".join([*filter(None, scopes), name])
            file.theorems.append(GeneratedTheorem(name, full_name, proof))
            visible_names.append(name)
    return file
