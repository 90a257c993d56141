"""Maps Lean, LaTeX and English to one vocabulary: the words of Mathlib's naming convention.

A term has only letters and digits, so no part of a query can act as an operator.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from ragsolver.records import compute_digest
from ragsolver.settings import CONFIGS, ConfigModel, load_toml

_SUBWORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_LEAN_TOKEN = re.compile(r"[^\W\d][\w'.]*|\d+|\S")
_VARIABLE = re.compile(r"[a-zα-ωA-Z][\d₀-₉_']*")
_OPENING_BRACKETS, _CLOSING_BRACKETS = set("([{⦃⟨"), set(")]}⦄⟩")
_ARROWS = {"→", "->", r"\Rightarrow", r"\implies"}


class RetrievalConfig(ConfigModel):
    skipped: list[str]
    docs_url: str
    stop: str
    renamed: list[tuple[str, str]]
    words: dict[str, str]


@cache
def load_retrieval_config() -> RetrievalConfig:
    return load_toml(RetrievalConfig, CONFIGS / "retrieval.toml")


class _Lexicon(NamedTuple):
    synonyms: dict[str, str]
    token_pattern: re.Pattern[str]
    structure_pattern: re.Pattern[str]


@cache
def _build_lexicon() -> _Lexicon:
    synonyms = dict.fromkeys(load_retrieval_config().stop.split(), "")
    synonyms |= {
        form: word
        for word, forms in load_retrieval_config().words.items()
        for form in forms.split()
    }
    symbols = sorted(
        (form for form in synonyms if not (form.isascii() and form.isalnum())), key=len
    )[::-1]
    # An arrow of `fun` or an assignment is no equation, and a hyphen is no minus.
    pattern = f"=>|:=|(?<=[a-z]{{2}})-(?=[a-z]{{2}})|{'|'.join(map(re.escape, symbols))}"
    pattern += r"|[^\W_ℕℤℚℝℂᶜπ]+"
    structure = "|".join(
        map(re.escape, sorted({*_OPENING_BRACKETS, *_CLOSING_BRACKETS, *_ARROWS, *"∀,⊢"}))
    )
    return _Lexicon(synonyms, re.compile(pattern), re.compile(f"{structure}|{pattern}"))


@lru_cache(maxsize=2**17)
def _normalize_token(token: str) -> tuple[str, ...]:
    synonyms = _build_lexicon().synonyms
    if token in synonyms:
        return (synonyms[token],) if synonyms[token] else ()
    subwords = [subword.lower() for subword in _SUBWORD.findall(token)]
    parts = [
        synonyms.get(subword, subword)
        for subword in subwords
        if len(subword) > 1 or subword.isdigit()
    ]
    compound = "".join(subwords) if len(subwords) > 1 and token.isalpha() else ""
    return tuple(filter(None, [*parts, compound]))


def tokenize_text(text: str) -> list[str]:
    return [
        word
        for token in _build_lexicon().token_pattern.findall(text)
        for word in _normalize_token(token)
    ]


def _number_variables(tokens: list[str]) -> list[str]:
    variable_names: dict[str, str] = {}
    return [
        variable_names.setdefault(token, f"v{len(variable_names)}")
        if _VARIABLE.fullmatch(token)
        else token
        for token in tokens
    ]


def tokenize_lean(text: str) -> list[str]:
    """Return the tokens of Lean text, with variables numbered by first occurrence."""
    return _number_variables(_LEAN_TOKEN.findall(text))


def _split_implications(proposition: str) -> list[list[str]]:
    """Return the hypotheses and the conclusion, without binders, as words and variables."""
    parts, depth = [list[str]()], 0
    for token in _build_lexicon().structure_pattern.findall(proposition):
        depth += 1 if token in _OPENING_BRACKETS else -1 if token in _CLOSING_BRACKETS else 0
        if depth == 0 and token in _ARROWS:
            parts.append([])
        elif token == "⊢" or (depth == 0 and token == "," and parts[-1][:1] == ["∀"]):
            parts[-1] = []
        elif token in "∀()" or _VARIABLE.fullmatch(token):
            parts[-1].append(token)
        else:
            parts[-1] += _normalize_token(token)
    return parts


def compute_shape_terms(proposition: str) -> list[str]:
    """Return hash terms of the conclusion and of the whole, invariant under variable renaming."""
    parts = _split_implications(proposition)
    all_tokens = [token for part in parts for token in (*part, "→")]
    return [
        f"x{compute_digest(_number_variables(tokens))[:12]}0" for tokens in (parts[-1], all_tokens)
    ]
