"""Run this file to write the schemas again."""

import json
from pathlib import Path

import pytest

from ragsolver.records import Event, Manifest, Result, Selection

SCHEMA_DIRECTORY = Path(__file__).parents[2] / "docs/schemas"
SCHEMAS = {
    f"{name}.json": json.dumps(model.model_json_schema(), indent=2, ensure_ascii=False) + "\n"
    for name, model in (
        ("result", Result),
        ("run", Manifest),
        ("event", Event),
        ("selection", Selection),
    )
}


@pytest.mark.parametrize("name", SCHEMAS)
def test_published_schema_is_current(name):
    assert (SCHEMA_DIRECTORY / name).read_text("utf-8") == SCHEMAS[name]


if __name__ == "__main__":
    for name, text in SCHEMAS.items():
        (SCHEMA_DIRECTORY / name).write_text(text, "utf-8")
