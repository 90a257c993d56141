"""Statements, candidates and the checker, which is the only source of settled verdicts."""
