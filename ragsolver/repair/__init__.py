"""Model-free repair of failing proofs."""
