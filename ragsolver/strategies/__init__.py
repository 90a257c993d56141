"""Stages. Each takes a `ProblemContext` and proposes candidates; none makes a verdict."""
