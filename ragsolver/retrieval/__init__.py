"""Indexes of declarations, proofs and PDFs, and the searches on them."""
