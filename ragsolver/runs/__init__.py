"""Batches: the runner, the run directory, and the reports and exports that are made of it."""
