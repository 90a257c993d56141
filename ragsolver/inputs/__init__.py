"""Problem sets and proofs, as they were published, to records."""
