"""The `README.md` of an export, which is its Hugging Face dataset card."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, get_args, get_origin

import yaml

from ragsolver.records import Manifest, Result
from ragsolver.runs.run_directory import RESULTS
from ragsolver.runs.summary import escape_unprintable

_DTYPES: dict[object, str] = {bool: "bool", int: "int64", float: "float64"}
# The hub refuses a card whose `license` is not one of its identifiers.
_HUB_LICENSES = (
    *("mit", "apache-2.0", "bsd-2-clause", "bsd-3-clause", "cc0-1.0", "gpl-3.0", "unlicense"),
    *("cc-by-4.0", "cc-by-sa-4.0", "cc-by-nc-4.0", "cc-by-nc-sa-4.0"),
)


def _describe_feature(name: str) -> dict[str, str]:
    annotation = Result.model_fields[name].annotation
    if get_origin(annotation) is list:
        return {"name": name, "sequence": "string"}
    return {"name": name, "dtype": _DTYPES.get((*get_args(annotation), annotation)[0], "string")}


def _get_hub_license(name: str | None) -> str:
    if not name:
        return "unknown"
    return name.lower() if name.lower() in _HUB_LICENSES else "other"


def _list_credits(credits: Iterable[tuple[str | None, str | None]]) -> str:
    counts = Counter(
        "; ".join(filter(None, [license_name or "licence not stated", credit]))
        for license_name, credit in credits
    )
    lines = (
        f"- `{escape_unprintable(text).replace('`', '')}`: {row_count} rows"
        for text, row_count in counts.items()
    )
    return "\n".join(lines) or "- none"


def render_card(manifest: Manifest, rows: Sequence[dict[str, Any]], columns: Iterable[str]) -> str:
    """`rows` are the exported rows, and `columns` all keys that they can have."""
    proof_rows = [row for row in rows if row.get("lean_code")]
    license_names = {row["license"] for row in rows if row["redistributable"]}
    license_names |= {row["proof_license"] or row["license"] for row in proof_rows}
    metadata = {
        "license": sorted(set(map(_get_hub_license, license_names or [None]))),
        "tags": ["lean4", "theorem-proving"],
        "configs": [{"config_name": "default", "data_files": RESULTS}],
        "dataset_info": {"features": list(map(_describe_feature, columns))},
    }
    statuses = Counter(row["status"] for row in rows)
    status_counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    project_option = "" if manifest.pins.library == "core" else " --project LIBRARY"
    return f"""---
{yaml.safe_dump(metadata, sort_keys=False)}---

# Results of `ragsolver {manifest.command}`

{len(rows)} rows: {status_counts}. Each proof was rechecked before it was published, on Lean
{manifest.pins.lean} with the library `{manifest.pins.library}`. `run.json` has all the pins, and
`selection.json` lists the selected problems, attempted or not.

To confirm the proofs offline, and that no file was altered:

    ragsolver verify THIS_DIRECTORY --out recheck{project_option}

## Licences and credits

Problems stay under the licences of their sources, as each row's `license` and `credit` say:

{_list_credits((row["license"], row["credit"]) for row in rows)}

Proofs stay under theirs, as `proof_license` and `proof_credit` say. A proof that states no licence
follows its problem.

{_list_credits((row["proof_license"], row["proof_credit"]) for row in proof_rows)}

{sum(not row["redistributable"] for row in rows)} rows are without their problem's text, and
{statuses["proved"] + statuses["disproved"] - len(proof_rows)} proofs are withheld, as they may not
be redistributed. A withheld proof cannot be confirmed from here.
"""
