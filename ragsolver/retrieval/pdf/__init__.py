"""Turns a PDF into stored cards, each a problem with its solution and figures."""
