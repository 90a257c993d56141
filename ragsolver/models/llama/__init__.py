"""Inference with llama.cpp."""
