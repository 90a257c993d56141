"""The stages of a configuration, one module each."""
