"""Runs a configuration in-process on a shared `Solver`, with the caches of one test."""

from contextlib import closing
from dataclasses import dataclass

from ragsolver.models.messages import Sample
from ragsolver.models.registry import ModelRegistry, open_sample_cache
from ragsolver.models.selection import ModelSelection
from ragsolver.records import Entry, Result
from ragsolver.strategies.configuration import load_configuration
from ragsolver.strategies.resources import prepare_resources
from ragsolver.tasks.prove import create_prove_task
from ragsolver.trace import Trace


@dataclass
class ProveResult:
    row: Result
    events: list[dict]

    def get_events(self, kind):
        return [event for event in self.events if event["event"] == kind]


def select_endpoint(endpoint, **fields):
    return ModelSelection(**{"endpoint": endpoint.flags[1], "model": ["first"], **fields})


def prove_problem(solver, models, config, problem, selection=None, timeout=60, send_private=False):
    name, configuration = load_configuration(str(config))
    options = {"worker_count": 1, "send_private": send_private}
    resources, _ = prepare_resources(
        {name: configuration}, models, selection, solver.environment, **options
    )
    task, events = create_prove_task(name, resources[name]), []
    trace = Trace(write_events=events.extend)
    row = solver.submit_task(task, Entry(problem=problem), timeout, trace).wait_for_result()
    trace.add_event("end")  # Flushes the buffer.
    return ProveResult(row, events)


def cache_missing_samples(settings, events, generate_text, finish="stop"):
    """Cache `generate_text(prompt)`, unless it is None, for each miss. Return whether any was."""
    entries = [
        (
            event["key"],
            Sample(text=text, finish=finish, completion_tokens=10).model_dump_json().encode(),
        )
        for event in events
        if event.get("reason") == "not_cached"
        and (text := generate_text(event["prompt"])) is not None
    ]
    with closing(open_sample_cache(settings)) as cache:
        cache.put(entries)
    return bool(entries)


def replay_samples(solver, settings, generate_text, config, problem, finish="stop", **options):
    """Replay `config` until the cache has every sample that `generate_text` provides."""
    with closing(ModelRegistry(settings, replay=True)) as models:
        while True:
            result = prove_problem(solver, models, config, problem, **options)
            if not cache_missing_samples(settings, result.events, generate_text, finish):
                return result
