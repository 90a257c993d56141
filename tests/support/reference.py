"""Lean's own frontend as the reference, and the reader's terms in the form that it prints."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson


def run_reference(environment, texts):
    """Return the errors and the constants of each of `texts`, from one `lean` process."""
    with TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.lean") for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        program = Path(__file__).with_name("RunFiles.lean")
        command = [environment.lean.prefix / "bin/lean", "--run", program, *paths]
        process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return list(map(orjson.loads, process.stdout.splitlines()))


def _decode_numbers(terms):
    value = shift = 0
    for code in terms.encode():
        value += (code - (93 if code >= 93 else 48)) << shift
        shift += 5
        if code < 93:
            yield value
            value = shift = 0


def print_claim(terms):
    """Print the claim in `terms`, which are in the format of `Export/Encode.lean`."""
    numbers = _decode_numbers(terms)
    names, levels, expressions = [""], ["0"], []

    def take(count):
        return [next(numbers) for _ in range(count)]

    def take_list():
        return take(next(numbers))

    def take_terms(count):
        return " ".join(expressions[index] for index in take(count))

    for tag in numbers:
        if tag in (0, 1):
            parent = names[next(numbers)]
            component = take(2)[1] if tag else "".join(map(chr, take_list()))
            names.append(f"{parent}.{component}".lstrip("."))
        elif tag in (2, 3, 4):
            levels.append(f"({tag} {' '.join(levels[index] for index in take(min(tag - 1, 2)))})")
        elif tag == 5:
            levels.append(names[next(numbers)])
        elif tag == 6:
            expressions.append(f"#{next(numbers)}")
        elif tag == 7:
            expressions.append(f"(Sort {levels[next(numbers)]})")
        elif tag == 8:
            expressions.append(names[next(numbers)])
            take_list()
        elif tag == 9:
            expressions.append(f"({take_terms(2)})")
        elif tag in (10, 11, 12):
            take(1)
            keyword = {10: "fun", 11: "forall", 12: "let"}[tag]
            expressions.append(f"({keyword} {take_terms(3 if tag == 12 else 2)})")
            take(1)
        elif tag == 13:
            expressions.append(str(take(2)[1]))
        elif tag == 14:
            expressions.append("".join(map(chr, take_list())))
        elif tag == 18:
            take(2), take_list(), take(2)
        else:
            assert tag == 21, f"the generated statements have no record {tag}"
            return expressions[take(2)[1]]
    raise AssertionError("the terms have no claim")
