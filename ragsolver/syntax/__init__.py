"""Lean text before a worker parses it: imports, fences, source maps and syntax migrations."""
