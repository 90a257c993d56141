from ragsolver.repair.edits import Edit, apply_edits
from ragsolver.repair.step_variants import generate_step_variants, split_locations


def test_simplification_at_several_locations_is_split():
    assert split_locations("norm_num [f] at h₁ ⊢ <;> simp at h") == (
        "(try norm_num [f] at h₁) <;> (try norm_num [f] at ⊢) <;> simp at h"
    )


def test_unknown_lemma_is_replaced_and_then_removed_from_its_list():
    variants = generate_step_variants(
        "simp [Nat.old, Nat.old_two]", "Unknown constant `Nat.old`", lambda name: ["Nat.new"]
    )
    assert list(variants) == ["simp [Nat.new, Nat.old_two]", "simp [Nat.old_two]"]


def test_multiline_edit_is_indented_to_its_column():
    assert apply_edits("by\n  · old", [Edit(7, 10, "a\nb")]) == ("by\n  · a\n    b", True)


def test_only_the_last_edit_of_a_line_is_applied():
    assert apply_edits("a; b", [Edit(0, 1, "x"), Edit(3, 4, "y")]) == ("a; y", False)
