"""`merge`: joins the shards of one run."""

import shutil
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ragsolver.errors import UsageError
from ragsolver.records import Manifest, Selection
from ragsolver.runs import run_directory
from ragsolver.runs.run_directory import Run, RunDirectory, get_trace_path

_MAX_LISTED_SHARDS = 20


def _collect_selected_ids(shard: Run) -> set[str]:
    """Return the ids that the command of `shard` selected, before it was divided."""
    return {problem.id for problem in shard.selection.problems}.union(
        shard.selection.other_shard_ids
    )


def _merge_manifests(shards: Sequence[Run]) -> Manifest:
    update = {"shard": None, "device": run_directory.join_devices(s.manifest for s in shards)}
    first, expected_ids = shards[0], _collect_selected_ids(shards[0])
    manifest = first.manifest.model_copy(update=update)
    for shard in shards:
        if not shard.manifest.shard:
            raise UsageError(f"{shard.directory} is not a shard: it was run without --shard")
        fields = shard.manifest.model_copy(update=update).model_dump()
        differences = run_directory.list_differences(manifest.model_dump(), fields)
        # Shards of earlier versions did not record their selection.
        is_recorded = all((s.directory / run_directory.SELECTION).exists() for s in (first, shard))
        if is_recorded and (different_ids := expected_ids ^ _collect_selected_ids(shard)):
            differences.append(
                f"its selection (only one of them has {min(different_ids)}); give every shard "
                "the same --split, --only and --limit"
            )
        if differences:
            raise UsageError(
                f"{shard.directory} differs from {first.directory} in {', '.join(differences)}"
            )
    return manifest


def _require_all_shards(shards: Sequence[Run]) -> None:
    name_counts = Counter(str(shard.manifest.shard) for shard in shards)
    shard_counts = {int(name.split("/")[1]) for name in name_counts}
    if len(shard_counts) > 1:
        raise UsageError(f"the shards are of different divisions: {', '.join(sorted(name_counts))}")
    shard_count = shard_counts.pop()
    expected_names = (f"{index}/{shard_count}" for index in range(shard_count))
    names_by_defect = {
        "missing": (name for name in expected_names if name not in name_counts),
        "doubled": (name for name, count in name_counts.items() if count > 1),
        "unfinished": (str(shard.directory) for shard in shards if not shard.is_complete),
    }
    if defects := [
        f"{defect}: {listed_names}"
        for defect, names in names_by_defect.items()
        if (listed_names := ", ".join(islice(names, _MAX_LISTED_SHARDS)))
    ]:
        raise UsageError(f"shards are {'; '.join(defects)}")


def merge_shards(directories: Sequence[Path], output_directory: Path) -> Run:
    """Write the run directory that the command would have written without `--shard`."""
    shards = list(map(run_directory.load_run, directories))
    manifest = _merge_manifests(shards)
    _require_all_shards(shards)
    selection = Selection(problems=[p for shard in shards for p in shard.selection.problems])
    target, copied_traces = RunDirectory(output_directory), set()
    with target.open(manifest, selection), run_directory.convert_write_errors(output_directory):
        for shard in shards:
            for row in (row for row in shard.read_rows() if row.key not in target.stored_keys):
                trace_path = get_trace_path(shard.directory, row.id, row.config)
                if trace_path not in copied_traces and trace_path.exists():
                    shutil.copyfile(trace_path, get_trace_path(target.path, row.id, row.config))
                    copied_traces.add(trace_path)
                target.add_row(row)
            if (repaired_directory := shard.directory / "repaired").is_dir():
                shutil.copytree(repaired_directory, target.path / "repaired", dirs_exist_ok=True)
    return Run(output_directory, manifest, selection)
