"""Defaults and limits. This module imports nothing, so that `--help` can show them quickly."""

DEFAULT_TIMEOUT = 60.0
DEFAULT_REPAIR_TIMEOUT = 4 * DEFAULT_TIMEOUT
MAX_TIMEOUT = 10.0**6
DEFAULT_MEMORY_MIB = 4096
DEFAULT_SEED = 13
MAX_TEXT_CHARACTERS = 4 * 2**20  # Of a statement, a proof or a `.lean` file.
