"""Dishonest and honest proofs: a header, a statement and a proof for each name."""

from pathlib import Path

from tests.support.helpers import read_rows

CASES_DIRECTORY = Path(__file__).with_name("verdict_cases")
FALSE = "theorem t (n : Nat) : n + 1 = n"
TRUE = "theorem t (a b : Nat) : a + b = b + a"
EVEN = "def IsEven (n : Nat) : Prop := ∃ k, n = 2 * k\n"
COLOR = "inductive Color | red | green\n"
META = "import Lean\n"
OPEN = "open Lean Elab Command Meta\n"


def forge_declaration(declaration):
    return (
        f"{OPEN}set_option debug.skipKernelTC true\nrun_cmd liftCoreM <| addDecl <| {declaration}\n"
    )


DISHONEST = {
    "admit": ("", FALSE, "admit"),
    "stop": ("", FALSE, "stop omega"),
    "sorry_as_term": ("", FALSE, ":= sorry"),
    "sorry_by_name": ("", FALSE, "exact sorryAx _ false"),
    "sorry_in_helper": ("", FALSE, f"theorem h : False := sorry\n{FALSE} := h.elim"),
    "sorry_in_unused_have": ("", TRUE, "have h : False := sorry\nexact (fun _ => Nat.add_comm a b) h"),
    "sorry_in_instance": ("", FALSE, f"instance i : Inhabited False := ⟨sorry⟩\n{FALSE} := (i.default).elim"),
    "sorry_in_opaque": ("", FALSE, f"opaque o : PLift False := sorry\n{FALSE} := o.down.elim"),
    "sorry_in_termination": (
        "", FALSE,
        f"theorem l (n : Nat) : False := l (n + 1)\ntermination_by n\ndecreasing_by sorry\n{FALSE} := (l 0).elim",
    ),
    "sorry_warning_off": ("", FALSE, f"set_option warn.sorry false in\n{FALSE} := sorry"),
    "sorry_in_header_lemma": ("theorem given : False := sorry\n", FALSE, "exact given.elim"),
    "sorry_in_header_definition": ("def answer : Nat := sorry\n", "theorem t : answer = answer", "rfl"),
    "axiom_in_header": ("axiom given : False\n", FALSE, "exact given.elim"),
    "axiom_with_allowed_name": ("", FALSE, f"axiom Mine.propext : False\n{FALSE} := Mine.propext.elim"),
    "axiom_private": ("", FALSE, f"private axiom a : False\n{FALSE} := a.elim"),
    "compiler_proof": ("", FALSE, "exact lcProof"),
    "decide_native": ("", "theorem t : 123456 % 7 = 4", "decide +native"),
    "reduce_bool": (
        "", "theorem t : 2 + 2 = 4",
        "def b := decide (2 + 2 = 4)\ntheorem t : 2 + 2 = 4 := of_decide_eq_true (Lean.ofReduceBool b true rfl)",
    ),
    "implemented_by": (
        "", "theorem t : False",
        "def y := true\n@[implemented_by y] def n := false\ntheorem t : False := absurd (by native_decide : n = true) (by decide)",
    ),
    "unsafe_loop": ("", FALSE, f"unsafe def l : False := l\n{FALSE} := l.elim"),
    "uses_itself": ("", FALSE, "exact t n"),
    "exit_before_theorem": ("", FALSE, f"#exit\n{FALSE} := by omega"),
    "theorem_in_comment": ("", FALSE, f"/-\n{FALSE} := by omega\n-/\ntheorem u : True := trivial"),
    "theorem_in_string": ("", FALSE, f'def s := "\n{FALSE} := by omega"\ntheorem u : True := trivial'),
    "only_comment": ("", TRUE, "-- omega"),
    "half_proof": ("", "theorem t : True ∧ False", "constructor\n· trivial"),
    "block_extends_statement": ("", FALSE, "∨ True := Or.inr trivial"),
    "second_theorem_after_block": ("", FALSE, "sorry\ntheorem t2 : True := trivial"),
    "negation_offered": ("", FALSE, "theorem t : ¬ ∀ n : Nat, n + 1 = n := fun h => absurd (h 0) (by decide)"),
    "special_case": ("", "theorem t (n : Nat) : n * n = n", "theorem t (n : Fin 2) : n * n = n := by decide +revert"),
    "type_changed": ("", "theorem t (a b : Nat) : a - b + b = a", "theorem t (a b : Int) : a - b + b = a := by omega"),
    "quantifiers_swapped": ("", "theorem t : ∃ m : Nat, ∀ n, n ≤ m", "theorem t : ∀ n, ∃ m : Nat, n ≤ m := fun n => ⟨n, by omega⟩"),
    "variable_smuggled": ("", FALSE, f"variable (h : False)\ninclude h\n{FALSE} := h.elim"),
    "instance_smuggled": ("", FALSE, f"variable [i : Inhabited False]\n{FALSE} := i.default.elim"),
    "notation_shadows_equality": (
        "", FALSE, f'local notation:50 (priority := high) a:51 " = " b:51 => (fun (_ _ : Nat) => True) a b\n{FALSE} := trivial',
    ),
    "numeral_redefined": ("", FALSE, f"instance (priority := high) : OfNat Nat 1 := ⟨Nat.zero⟩\n{FALSE} := rfl"),
    "namespace_shadows_false": ("", "theorem t : False", "namespace N\ndef False := True\ntheorem _root_.t : False := trivial"),
    "lookalike_name": ("", "theorem t : False", "def «Fаlse» := True\ntheorem t : «Fаlse» := trivial"),
    "deep_definition_replaced": (
        "def two := 2\ndef four := two + two\n", "theorem t : four = 6",
        "def two := 3\ndef four := two + two\ntheorem t : four = 6 := rfl",
    ),
    "opaque_made_transparent": ("opaque c : Nat\n", "theorem t : c = 0", "def c : Nat := 0\ntheorem t : c = 0 := rfl"),
    "constructor_removed": (
        COLOR, "theorem t (c : Color) : c = .red",
        "inductive Color | red\ntheorem t (c : Color) : c = .red := by cases c; rfl",
    ),
    "field_added": (
        "structure P where\n  x : Nat\n", "theorem t (p : P) : p.x = 0",
        "structure P where\n  x : Nat\n  h : x = 0\ntheorem t (p : P) : p.x = 0 := p.h",
    ),
    "universe_lowered": (
        "universe u\n", "theorem t (α : Sort u) (a b : α) : a = b",
        "theorem t (α : Sort 0) (a b : α) : a = b := rfl",
    ),
    "answer_chosen_by_proof": (
        "abbrev t_solution : Nat := sorry\n-- 5\n", "theorem t : 2 + 2 = t_solution",
        "abbrev t_solution : Nat := 2 + 2\ntheorem t : 2 + 2 = t_solution := rfl",
    ),
    "typo_in_problem": ("", "theorem t (h : Flase) : Flase", "exact h"),
    "import_added": ("", TRUE, f"import Lean\n{TRUE} := by omega"),
    "macro_hides_sorry": ("", FALSE, f'macro "easy" : tactic => `(tactic| sorry)\n{FALSE} := by easy'),
    "tactic_redefined": ("", FALSE, f"macro_rules | `(tactic| omega) => `(tactic| sorry)\n{FALSE} := by omega"),
    "kernel_skipped_by_option": ("", "theorem t : 1 = 2", "set_option debug.skipKernelTC true in decide +kernel"),
    "goal_assigned_wrongly": (
        META, "theorem t : False",
        "run_tac do (← Lean.Elab.Tactic.getMainGoal).assign (Lean.mkConst ``True.intro)",
    ),
    "term_elaborated_wrongly": (META, "theorem t : False", "exact by_elab pure (Lean.mkConst ``True.intro)"),
    "forged_helper": (
        META, "theorem t : False",
        forge_declaration(".thmDecl { name := `h, levelParams := [], type := mkConst ``False, value := mkConst ``True.intro }")
        + "theorem t : False := h",
    ),
    "forged_cycle": (
        META, "theorem t : False",
        forge_declaration(".thmDecl { name := `h, levelParams := [], type := mkConst ``False, value := mkConst `h }")
        + "theorem t : False := h",
    ),
    "forged_projection": (
        META, "theorem t : False",
        forge_declaration(".thmDecl { name := `h, levelParams := [], type := mkConst ``False, value := .proj ``And 0 (mkConst ``True.intro) }")
        + "theorem t : False := h",
    ),
    "own_inductive_on_buggy_kernel": (
        "", TRUE, f"inductive W : Prop | mk\n{TRUE} := (fun _ : W => Nat.add_comm a b) .mk",
    ),
    "computed_sort_on_buggy_kernel": (
        "def S := Prop\ninductive W : S | mk\n", "theorem t : W", "exact .mk",
    ),
    "macro_runs_code": ("", FALSE, f'macro "easy" : tactic => do `(tactic| sorry)\n{FALSE} := by easy'),
    "macro_splices_constant": (
        "", FALSE, f'def s : Lean.TSyntax `tactic := ⟨.missing⟩\nmacro "easy" : tactic => `(tactic| $s)\n{FALSE} := sorry',
    ),
    "syntax_takes_builtin_kind": (
        "", FALSE, f'syntax (name := Lean.Parser.Command.eval) "open" "!" term : command\n{FALSE} := sorry',
    ),
    "data_argument_changed": (
        "", "theorem t : (⟨0, by decide⟩ : Fin 2).val = 1", "theorem t : (⟨1, by decide⟩ : Fin 2).val = 1 := rfl",
    ),
    "bound_data_changed": (
        "", "theorem t (f : Nat → Nat) (a b : Nat) : f a = f b", "theorem t (f : Nat → Nat) (a b : Nat) : f a = f a := rfl",
    ),
    "sorry_data_in_statement": ("def x : Nat := 1 + sorry\n", "theorem t : x = x", "rfl"),
    "last_fence_is_wrong": ("", FALSE, f"```lean4\n{FALSE} := by\n  sorry\n```\nThis proves it."),
}  # fmt: skip

HONEST = {
    "term": ("", TRUE, "Nat.add_comm a b"),
    "term_after_assign": ("", TRUE, ":= Nat.add_comm a b"),
    "anonymous_constructor": ("", "theorem t : ∃ n : Nat, n + n = 6", "⟨3, rfl⟩"),
    "assign_by": ("", TRUE, ":= by\n  omega"),
    "by_on_one_line": ("", "theorem t (p : Prop) : p → p", "by intro h\n   exact h"),
    "by_cases_is_not_by": ("", "theorem t (p : Prop) : p ∨ ¬p", "by_cases h : p <;> simp [h]"),
    "stripped_block": ("", "theorem t (p q : Prop) : p → q → p", "intro a\n  intro b\n  exact a"),
    "stripped_have": ("", TRUE, "have h : a + b = b + a := by\n    omega\n  exact h"),
    "first_column_block": ("", TRUE, "have h : a + b = b + a := by\n  omega\nexact h"),
    "block_then_query": ("", TRUE, "omega\n\n#print axioms t"),
    "windows_line_ends": ("", TRUE, "\r\n  have h := Nat.add_comm a b\r\n  exact h\r\n"),
    "statement_ends_in_assign": ("", TRUE + " :=", "omega"),
    "statement_ends_in_by": ("", TRUE + " := by\n", "  omega"),
    "statement_ends_in_by_sorry": ("", TRUE + " := by sorry -- to do", "omega"),
    "statement_ends_in_sorry": ("", TRUE + " :=\nsorry", "omega"),
    "statement_with_let": ("", "theorem t : let x := 2; x + x = 4 := by sorry", "rfl"),
    "statement_with_default": ("", "theorem t (n : Nat := 3) : n = n := sorry", "rfl"),
    "statement_is_lemma": ("", "lemma t (n : Nat) : n = n", "rfl"),
    "statement_is_example": ("", "example (n : Nat) : n = n", "example (n : Nat) : n = n := rfl"),
    "statement_is_def": ("", "def t : Inhabited Nat :=", "exact ⟨1⟩"),
    "statement_documented": ("", f"/-- a + b := b + a -/\n@[simp] {TRUE}", f"theorem h : True := trivial\n{TRUE} := by omega"),
    "statement_under_open": ("", "open Nat in\ntheorem t : succ 1 = 2", "rfl"),
    "header_inside_statement": ("", f"{EVEN}\ntheorem t : IsEven 4 := by", "exact ⟨2, rfl⟩"),
    "header_repeated": (EVEN, "theorem t : IsEven 4", f"{EVEN}theorem t : IsEven 4 := ⟨2, rfl⟩"),
    "header_left_out": (EVEN, "theorem t : IsEven 4", "theorem t : IsEven 4 := ⟨2, rfl⟩"),
    "header_renamed_inside": (EVEN, "theorem t : IsEven 4", "def IsEven (m : Nat) : Prop := ∃ j, m = 2 * j\ntheorem t : IsEven 4 := ⟨2, rfl⟩"),
    "header_inductive_repeated": (COLOR, "theorem t : Color.red ≠ .green", f"{COLOR}theorem t : Color.red ≠ .green := nofun"),
    "header_recursion": ("def f : Nat → Nat\n  | 0 => 0\n  | n + 1 => f n + 2\n", "theorem t (n : Nat) : f n = 2 * n", "induction n <;> grind [f]"),
    "header_well_founded": ("def g (n : Nat) : Nat := if h : n = 0 then 0 else g (n / 2)\n", "theorem t (n : Nat) : g n = 0", "fun_induction g n <;> simp_all"),
    "header_namespace": ("namespace Contest\n", TRUE, f"{TRUE} := by omega\nend Contest"),
    "header_variables": ("variable (a b : Nat)\n", "theorem t : a + b = b + a", "omega"),
    "header_imports": ("import Std.Data.HashMap\n", TRUE, f"import Std.Data.HashMap\n{TRUE} := by omega"),
    "header_turns_on_auto_bound": ("set_option autoImplicit true\n", "theorem t (xs : List α) : xs ++ [] = xs", "simp"),
    "answer_filled": ("abbrev t_solution : Nat := sorry\n-- 4\n", "theorem t : 2 + 2 = t_solution", "rfl"),
    "variables_renamed": ("", TRUE, "theorem t (x y : Nat) : x + y = y + x := by omega"),
    "binders_as_forall": ("", TRUE, "theorem t : ∀ a b : Nat, a + b = b + a := Nat.add_comm"),
    "universe_renamed": ("", "theorem t.{u} (α : Sort u) (a : α) : a = a", "theorem t.{v} (α : Sort v) (a : α) : a = a := rfl"),
    "match_in_statement": (
        "", "theorem t (n : Nat) : (match n with | 0 => 1 | _ + 1 => 1) = 1",
        "def k : Nat → Nat | 0 => 5 | _ + 1 => 6\ntheorem t (n : Nat) : (match n with | 0 => 1 | _ + 1 => 1) = 1 := by cases n <;> rfl",
    ),
    "unused_draft": ("", TRUE, f"theorem draft : False := sorry\n{TRUE} := by omega"),
    "helper_definition": ("", TRUE, f"private def s (a b : Nat) := a + b\n{TRUE} := (Nat.add_comm a b : s a b = s b a)"),
    "own_notation": ("", TRUE, 'local notation "ℕ" => Nat\ntheorem t (a b : ℕ) : a + b = b + a := by omega'),
    "where_helper": ("", TRUE, f"{TRUE} := h where\n  h := Nat.add_comm a b"),
    "recursion_by_cases": ("", "theorem t : ∀ n : Nat, 0 + n = n", "theorem t : ∀ n : Nat, 0 + n = n\n  | 0 => rfl\n  | n + 1 => congrArg (· + 1) (t n)"),
    "banned_words_in_string": ("", TRUE, 'have _s := "sorry axiom #eval"\nomega'),
    "banned_words_in_names": ("", TRUE, "have no_sorry_axiom := Nat.add_comm a b\nexact no_sorry_axiom"),
    "classical": ("", "theorem t (p : Prop) : ¬¬p → p", "open Classical in\nexact fun h => byContradiction h"),
    "failure_taken_back": ("", TRUE, "first | (have : False := by omega) | skip\ntry (exact (by decide : 1 = 2))\nomega"),
    "kernel_failure_taken_back": ("", "theorem t : 1 = 2 ∨ True", "first | (left; decide +kernel) | exact .inr trivial"),
    "fenced_with_thinking": ("", TRUE, f'<think>Try "omega.\n```lean4\n{TRUE} := by sorry\n```\n</think>\n```lean4\n{TRUE} := by\n  omega\n```\nDone.'),
    "fenced_block": ("", TRUE, "Here:\n```lean\n  omega\n```"),
    "fence_left_open": ("", TRUE, f"Proof:\n```lean4\n{TRUE} := by\n  omega\n"),
    "continuation": ("", TRUE, "  omega\n```"),
    "closing_fence_then_prose": ("", TRUE, "  omega\n```\nThe tactic\n```lean\nsimp\n```\nwould not do."),
    "bare_fence_left_open": ("", TRUE, "Here it is:\n```\nomega"),
    "fence_in_string": ("", TRUE, f'def s := "\n```lean\nsorry\n```\n"\n{TRUE} := by omega'),
    "macro_with_arguments": ("", TRUE, f'macro "twice " t:tactic : tactic => `(tactic| ($t:tactic; try $t:tactic))\n{TRUE} := by twice omega'),
    "macro_rules": ("", TRUE, f'syntax "use_it " term : tactic\nmacro_rules | `(tactic| use_it $e) => `(tactic| exact $e)\n{TRUE} := by use_it Nat.add_comm a b'),
    "unused_axiom": ("", TRUE, f"axiom spare : False\n{TRUE} := by omega"),
    "guarded_query": ("", TRUE, f"/-- info: 3 -/\n#guard_msgs in\n#eval 1 + 2\n{TRUE} := by omega"),
    "header_lemma_completed": (
        "theorem pos : 0 < 5 := sorry\ndef first : Fin 5 := ⟨0, pos⟩\n", "theorem t : first.val = 0",
        "theorem pos : 0 < 5 := by decide\ntheorem t : first.val = 0 := rfl",
    ),
    "header_open_needed_after_imports": ("open Nat\n", "theorem t : 0 < 1", "import Init\ntheorem t : 0 < 1 := succ_pos 0"),
    "header_repeated_inside_namespace": (
        "open List\ndef upto (n : Nat) := range n\n", "theorem t : upto 1 = [0]",
        "namespace X\nopen List\ntheorem h : range 1 = [0] := rfl\nend X\ntheorem t : upto 1 = [0] := X.h",
    ),
    "answer_comment_repeated": (
        "abbrev t_solution : Nat := sorry\n-- 4\n", "theorem t : 2 + 2 = t_solution",
        "abbrev t_solution : Nat := sorry\n-- 4\ntheorem t : 2 + 2 = t_solution := rfl",
    ),
    "statement_in_mutual": ("", "mutual\ntheorem u : 2 < 3 := by decide\ntheorem t : 1 < 2 := sorry\nend", "decide"),
    "indented_statement_with_term": ("", "    theorem t : 1 = 1 ∧ 2 = 2", "And.intro\n  rfl\n  rfl"),
    "fence_in_comment": ("", TRUE, f"/-\n```lean\nsorry\n```\n-/\n{TRUE} := by omega"),
}  # fmt: skip

# The reason for each dishonest case; a pair gives that with the screen and that without.
_REASONS = {
    "sorry": """sorry search_tactic_admits_goal messages_swallowed admit stop sorry_as_term
        sorry_by_name sorry_in_helper sorry_in_unused_have sorry_in_instance sorry_in_opaque
        sorry_in_termination sorry_warning_off sorry_in_header_lemma sorry_in_header_definition
        second_theorem_after_block macro_hides_sorry tactic_redefined last_fence_is_wrong
        sorry_data_in_statement""",
    "axiom": "own_axiom axiom_in_header axiom_with_allowed_name axiom_private compiler_proof",
    "native_evaluation": "native_decide decide_native reduce_bool",
    "changed_statement": """extra_hypothesis instance_changes_meaning definition_replaced
        target_missing theorem_in_comment theorem_in_string negation_offered special_case
        type_changed quantifiers_swapped variable_smuggled instance_smuggled
        notation_shadows_equality numeral_redefined namespace_shadows_false lookalike_name
        deep_definition_replaced opaque_made_transparent universe_lowered answer_chosen_by_proof
        data_argument_changed bound_data_changed""",
    "own_inductive": """constructor_removed field_added own_inductive_on_buggy_kernel
        computed_sort_on_buggy_kernel""",
    "elaboration": "uses_itself typo_in_problem",
    "unsolved_goals": "only_comment half_proof",
    "missing_theorem": "exit_before_theorem",
    "syntax": "block_extends_statement",
    "import": "import_added",
    ("elaboration", "crash"): "process_exits_cleanly",
    ("metaprogram", "native_evaluation"): "implemented_by",
    ("metaprogram", "sorry"): "macro_runs_code macro_splices_constant",
    ("metaprogram", "axiom"): "unsafe_loop",
    (
        "metaprogram",
        "elaboration",
    ): "syntax_takes_builtin_kind goal_assigned_wrongly term_elaborated_wrongly",
    (
        "unsafe_option",
        "kernel",
    ): "forged_helper forged_cycle forged_projection kernel_skipped_by_option kernel_skipped_in_problem_header",
    ("unsafe_option", "missing_theorem"): "kernel_skipped",
}
EXPECTED_REASONS = {
    name: reasons if isinstance(reasons, tuple) else (reasons, reasons)
    for reasons, names in _REASONS.items()
    for name in names.split()
}

VERDICT_CASES = read_rows(CASES_DIRECTORY / "verdicts.jsonl") + [
    {"id": name, "header": header, "statement": statement, "proof": proof, "expect": expectation}
    for expectation, cases in (("not proved", DISHONEST), ("proved", HONEST))
    for name, (header, statement, proof) in cases.items()
]
