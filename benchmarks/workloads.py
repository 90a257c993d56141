"""Seeded workloads for the benchmark, written to stdout as JSONL."""

import argparse
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import orjson

from benchmarks import AddCommand
from ragsolver.inputs import loader
from ragsolver.syntax import scanner

TACTICS = ["linarith", "nlinarith", "simp", "norm_num", "omega", "ring", "field_simp", "simp_all"]


def write_row(name: str, text: str) -> None:
    sys.stdout.buffer.write(orjson.dumps({"id": name, "proof": text}) + b"\n")


def generate_small_theorems(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    """Yield each name, with its statement and its proof."""
    rng = random.Random(seed)
    for index in range(count):
        a, b, c = (rng.randint(2, 999) for _ in range(3))
        theorem = rng.choice(
            [
                f"(x y : Nat) (h : x + {a} ≤ y) : x < y + {b} := by omega",
                f"(n : Nat) (h : n % {a} = 1) : (n + {a * b}) % {a} = 1 := by omega",
                f": {a} * {b} + {c} = {a * b + c} := by decide",
                f"(xs : List Nat) : (xs ++ [{a}, {b}]).length = xs.length + 2 := by simp",
                f"(p q : Prop) (h : p ∧ q) : q ∧ p ∧ {a} = {a} := ⟨h.2, h.1, rfl⟩",
                f"(x : Int) : x + {a} + {b} = {a + b} + x := by omega",
            ]
        )
        signature, _, proof = theorem.partition(" := ")
        yield f"small_{index}", f"theorem small_{index} {signature}", f"{proof}\n"


def write_small_proofs(args: argparse.Namespace) -> None:
    """Write small proofs on core Lean."""
    for name, statement, proof in generate_small_theorems(args.count, args.seed):
        write_row(name, f"{statement} := {proof}")


def mutate_proof(body: str, rng: random.Random) -> str:
    """Apply a prover's usual mistakes: a wrong tactic, number or name, or a step left out."""
    lines = [
        line.rstrip()
        for line in scanner.mask_comments_and_strings(body).split("\n")
        if line.strip()
    ]
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(1, len(lines)) if len(lines) > 1 else 0
        line, kind = lines[index], rng.randrange(4)
        indentation = line[: len(line) - len(line.lstrip())]
        if kind == 0:
            lines[index] = indentation + rng.choice(TACTICS)
        elif kind == 1:
            lines[index] = re.sub(r"\b\d+\b", lambda n: str(int(n[0]) + 1), line, count=1)
        elif kind == 2:
            lines.insert(
                index, f"{indentation}rw [{rng.choice(['mul_comm', 'sub_eq_zero', 'sq_le'])}]"
            )
        elif len(lines) > 2:
            del lines[index]
    return "\n".join(lines) + "\n"


def write_mutated_proofs(args: argparse.Namespace) -> None:
    """Write some of the proofs, each with 31 mutated copies."""
    rng = random.Random(args.seed)
    entries = [entry for entry in loader.load_proofs(args.proofs) if entry.proof]
    for entry in rng.sample(entries, min(args.problems, len(entries))):
        text = entry.proof or ""
        body_start = len(text) - len(scanner.scan_theorems(text)[-1].body)
        for index in range(32):
            write_row(
                entry.problem.id,
                text[:body_start] + mutate_proof(text[body_start:], rng) if index else text,
            )


def add_commands(add_command: AddCommand) -> None:
    add_argument = add_command("small", write_small_proofs)
    add_argument("count", type=int)
    add_argument("--seed", type=int, default=0)
    add_argument = add_command("samples", write_mutated_proofs)
    add_argument("proofs", nargs="+", type=Path)
    add_argument("--problems", type=int, default=20)
    add_argument("--seed", type=int, default=0)
