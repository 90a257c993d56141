"""Evaluation, polynomials and certificates for the move generators."""
