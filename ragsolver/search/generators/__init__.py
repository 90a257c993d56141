"""Move generators: each proposes tactic steps computed from a goal."""
