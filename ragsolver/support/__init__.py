"""Deadlines, installation, storage and file helpers with no knowledge of Lean."""
