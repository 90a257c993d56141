"""The model-free proof search."""
