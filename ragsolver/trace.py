"""The events of one row, buffered until they are written to its trace."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ragsolver.records import EventKind
from ragsolver.support.deadline import Deadline

EventFields = dict[str, Any]
"""A `records.Event` as it is stored."""


@dataclass
class Trace:
    sample: int = 0
    write_events: Callable[[list[EventFields]], None] | None = None
    """Appends events to the trace file. Without it, only model calls are recorded."""
    model_calls: list[EventFields] = field(default_factory=list)
    """Every model call of the row, including those from before a resume."""
    deadline: Deadline | None = None
    """The source of each event's `at`. It is set when the job starts."""
    _buffer: list[EventFields] = field(default_factory=list)

    def add_event(self, kind: EventKind, **fields: object) -> None:
        if fields.get("cached") and any(c.get("key") == fields["key"] for c in self.model_calls):
            return  # The row has been charged for this sample already.
        seconds = round(self.deadline.elapsed_seconds, 4) if self.deadline else 0
        event = {"event": kind, "sample": self.sample, "at": seconds, **fields}
        if kind == "model_call":
            self.model_calls.append(event)
        if self.write_events:
            self._buffer.append(event)
            # A model call is written immediately, so that a kill does not lose its cost.
            if kind in ("model_call", "end"):
                events, self._buffer = self._buffer, []
                self.write_events(events)
