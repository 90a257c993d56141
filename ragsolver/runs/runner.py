"""What the batch commands share: selecting entries, running them, and recording their rows."""

import hashlib
import logging
import queue
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import orjson

from ragsolver.checking.pool import JobFuture
from ragsolver.errors import CostLimitError, UsageError
from ragsolver.inputs.loader import InputNotes, ProblemSet, ProofSet
from ragsolver.records import (
    SETTLED,
    Entry,
    Manifest,
    Result,
    SelectedProblem,
    Selection,
    compute_digest,
)
from ragsolver.runs.run_directory import Run, RunDirectory, append_lines, get_trace_path
from ragsolver.solver import Solver
from ragsolver.support.progress import create_progress_bar
from ragsolver.tasks.task import Task
from ragsolver.trace import Trace

_logger = logging.getLogger(__name__)

_SORT_WINDOW_SIZE = 256


@dataclass(frozen=True)
class RunOptions:
    output_directory: Path
    timeout: float
    split: str | None = None
    only: Sequence[str] | None = None
    limit: int | None = None
    shard: tuple[int, int] | None = None


@dataclass(frozen=True)
class Plan:
    """The tasks that run on each entry, and what they add to `run.json`."""

    tasks: list[Task]
    configurations: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    """The command's own flags that can change a row."""
    device: str | None = None
    record_cost: Callable[[float], None] | None = None
    """Charges the model calls of an earlier run. Only a plan that calls models has it."""


@dataclass(frozen=True)
class Batch:
    command: str
    inputs: ProblemSet | ProofSet
    create_plan: Callable[[], Plan]
    """Called once all input has been read, as it may look for models and indexes."""


@dataclass(frozen=True)
class BatchResult:
    run: Run
    """Has only what this command selected, even if the directory holds more."""
    notes: InputNotes


def _hash_entries(entries: Iterable[Entry], visit: Callable[[Entry], None]) -> str:
    content_hash = hashlib.sha256()
    for entry in entries:
        content_hash.update(entry.model_dump_json(exclude={"problem": {"source"}}).encode())
        visit(entry)
    return content_hash.hexdigest()


def _scan_inputs(
    inputs: ProblemSet | ProofSet, options: RunOptions
) -> tuple[dict[str, str], Selection, InputNotes]:
    """Read all input before anything is written. Return its hashes, the selection and notes."""
    labels: dict[str, tuple[bool, str | None, str | None, str | None]] = {}
    invalid_ids, row_counts = set[str](), Counter[str]()

    def add_problem(entry: Entry) -> None:
        if (problem := entry.problem).id not in labels:
            labels[problem.id] = problem.id_from_path, problem.split, problem.area, problem.level
            if entry.input_error:
                invalid_ids.add(problem.id)

    def add_row(entry: Entry) -> None:
        add_problem(entry)
        row_counts[entry.problem.id] += 1

    hashes, benchmark = {}, inputs.benchmark if isinstance(inputs, ProofSet) else None
    if benchmark:
        hashes["problems"] = _hash_entries(benchmark.entries, add_problem)
    benchmark_ids = set(labels)
    hashes["input"] = _hash_entries(inputs.read_entries(), add_row)
    notes = inputs.notes + benchmark.notes if benchmark else inputs.notes
    if missing_columns := [c for _, c in inputs.options.overrides if c not in notes.column_names]:
        raise UsageError(
            f"--field: no row has the column {missing_columns[0]}; the columns are: "
            f"{', '.join(sorted(notes.column_names))[:2000] or 'none'}"
        )
    splits = {problem_id: split for problem_id, (_, split, _, _) in labels.items()}
    own_ids, other_ids = _select_ids(splits, invalid_ids, options)
    problems = [
        SelectedProblem(
            id=problem_id,
            **dict(
                zip(("id_from_path", "split", "area", "level"), labels[problem_id], strict=True)
            ),
            row_count=row_counts[problem_id],
            is_counted=not benchmark or problem_id in benchmark_ids,
        )
        for problem_id in own_ids
    ]
    return hashes, Selection(problems=problems, other_shard_ids=other_ids), notes


def _select_ids(
    splits: dict[str, str | None], invalid_ids: set[str], options: RunOptions
) -> tuple[list[str], list[str]]:
    """Return the selected ids of this shard, and those of the others. `splits` has every id.

    The shard is applied last, so that the shards of a command add up to its unsharded run.
    """
    requested_ids = set(options.only or ())
    if unknown_ids := requested_ids - splits.keys():
        raise UsageError(f"--only: the input has no id {', '.join(sorted(unknown_ids))}")
    if options.split and options.split not in splits.values():
        names = ", ".join(sorted(set(filter(None, splits.values())))) or "none"
        raise UsageError(f"--split: no row has the split {options.split}; the splits are: {names}")
    selected_ids = [
        problem_id
        for problem_id, split in splits.items()
        if not requested_ids or problem_id in requested_ids
        # An invalid row with no split might belong to any.
        if not options.split or split == options.split or (not split and problem_id in invalid_ids)
    ][: options.limit]
    if requested_ids and not selected_ids:
        raise UsageError(f"--only: none of these ids is in --split {options.split}")
    if not options.shard:
        return selected_ids, []
    shard_index, shard_count = options.shard
    own_ids, other_ids = list[str](), list[str]()
    for problem_id in selected_ids:
        is_own = int(compute_digest(problem_id), 16) % shard_count == shard_index
        (own_ids if is_own else other_ids).append(problem_id)
    return own_ids, other_ids


def _sort_longest_first(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Sort within a window, so that input is still streamed. Length approximates time."""
    while window := list(islice(entries, _SORT_WINDOW_SIZE)):
        yield from sorted(window, key=lambda entry: -len(entry.proof or ""))


def _collect_results(
    submissions: Iterator[tuple[JobFuture[Result], Trace]], max_pending: int
) -> Generator[tuple[Result, Trace]]:
    """Draw `submissions` as jobs finish, and yield their rows. An exception cancels the rest.

    At a cost limit the running jobs are finished first, since their answers may be paid for.
    """
    pending: dict[JobFuture[Result], Trace] = {}
    finished: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
    cost_error = None
    try:
        while True:
            for future, trace in (
                () if cost_error else islice(submissions, max_pending - len(pending))
            ):
                pending[future] = trace
                future.add_done_callback(finished.put)
            if not pending:
                break
            trace = pending.pop(done := cast(JobFuture[Result], finished.get()))
            try:
                if not done.cancelled():
                    yield done.result(), trace
            except CostLimitError as error:
                cost_error = error
                for future in pending:
                    future.cancel_if_queued()
    finally:
        for future in pending:
            future.cancel()
    if cost_error:
        raise cost_error


def run_batch(solver: Solver, batch: Batch, options: RunOptions) -> BatchResult:
    """Add the selected rows that `options.output_directory` lacks."""
    hashes, selection, notes = _scan_inputs(batch.inputs, options)
    environment = solver.environment
    if environment.root_imports and not environment.native_library:
        _logger.info(
            "Tactics are interpreted. `ragsolver setup core --project …` makes them faster."
        )
    plan = batch.create_plan()
    manifest = Manifest(
        command=batch.command,
        pins=environment.pins,
        inputs=hashes,
        configurations=plan.configurations,
        device=plan.device,
        options={"timeout": options.timeout, "memory": solver.memory_mib, **plan.options},
        shard=options.shard and "{}/{}".format(*options.shard),
        screen=solver.settings.screen,
    )
    directory, trace_lock = RunDirectory(options.output_directory), threading.Lock()
    pins = manifest.pins.model_dump()
    row_counts = {problem.id: problem.row_count for problem in selection.problems}
    total_count = sum(row_counts.values()) * len(plan.tasks)
    with directory.open(manifest, selection):
        if stored_count := sum(key[0] in row_counts for key in directory.stored_keys):
            _logger.info(
                "Resuming %s: %d of %d rows are there", directory.path, stored_count, total_count
            )
        earlier_calls = (
            directory.load_unfinished_calls(plan.record_cost) if plan.record_cost else {}
        )

        def write_events(path: Path, events: list[dict[str, Any]]) -> None:
            with trace_lock:
                append_lines(path, b"".join(orjson.dumps(event) + b"\n" for event in events))

        def submit_job(entry: Entry, task: Task) -> tuple[JobFuture[Result], Trace]:
            path = get_trace_path(directory.path, entry.problem.id, task.config)
            trace = Trace(entry.sample, partial(write_events, path), earlier_calls.pop(path, []))
            trace.add_event("start", id=entry.problem.id, config=task.config, pins=pins)
            return solver.submit_task(task, entry, options.timeout, trace), trace

        entries = batch.inputs.read_entries() if stored_count < total_count else ()
        selected_entries = (e for e in entries if e.sample < row_counts.get(e.problem.id, 0))
        submissions = (
            submit_job(entry, task)
            for entry in _sort_longest_first(selected_entries)
            for task in plan.tasks
            if (entry.problem.id, task.config, entry.sample) not in directory.stored_keys
        )
        settled_count = 0
        with (
            create_progress_bar(
                solver.settings,
                batch.command,
                total=total_count,
                initial=stored_count,
                unit="row",
                mininterval=0.5,
            ) as bar,
            closing(_collect_results(submissions, solver.max_pending_jobs)) as results,
        ):
            for row, trace in results:
                trace.add_event("end", status=row.status, reason=row.reason)
                directory.add_row(row)
                stored_count += 1
                settled_count += row.status in SETTLED
                bar.set_postfix_str(f"{settled_count} settled", refresh=False)
                bar.update()
    if stored_count < total_count:
        raise UsageError(
            f"{total_count - stored_count} of {total_count} selected rows are missing, because "
            "the input changed while it was being read"
        )
    return BatchResult(Run(directory.path, manifest, selection), notes)
