"""Brings old syntax up to date, by the rules in `configs/updates.toml`."""

import re
from functools import cache

from ragsolver.settings import CONFIGS, ConfigModel, load_toml
from ragsolver.syntax.scanner import mask_comments_and_strings


class MigrationRule(ConfigModel):
    name: str
    pattern: re.Pattern[str]
    replacement: str
    without_mathlib: bool = False

    def rewrite_text(self, text: str) -> str:
        parts, offset = [], 0
        for match in self.pattern.finditer(mask_comments_and_strings(text)):
            # The groups come from `text`, whose strings are not masked.
            template = re.split(r"\\(\d)", self.replacement)
            template[1::2] = [text[slice(*match.span(int(group)))] for group in template[1::2]]
            parts += [text[offset : match.start()], *template]
            offset = match.end()
        return "".join(parts) + text[offset:]


class MigrationRules(ConfigModel):
    rules: list[MigrationRule]


@cache
def _load_rules() -> list[MigrationRule]:
    return load_toml(MigrationRules, CONFIGS / "updates.toml").rules


def migrate_syntax(text: str, *, has_mathlib: bool) -> tuple[str, list[str]]:
    """Return the new text, and the names of the rules that changed it."""
    applied_rules = []
    for rule in _load_rules():
        if has_mathlib and rule.without_mathlib:
            continue
        if (rewritten := rule.rewrite_text(text)) != text:
            text = rewritten
            applied_rules.append(rule.name)
    return text, applied_rules
