"""The reader, elaborator and judge of one thread, each started when it is first needed."""

from collections.abc import Sequence

from cachetools import LRUCache

from ragsolver.errors import LeanRequestError
from ragsolver.lean.environment import Environment
from ragsolver.lean.process import WorkerProcess
from ragsolver.lean.protocol import Request, Role
from ragsolver.support.deadline import Deadline
from ragsolver.syntax.scanner import format_imports

Imports = tuple[str, ...]
_PROCESSES_PER_ROLE = 2
_MAX_CACHED_IMPORT_SETS = 16


class _ProcessCache(LRUCache[str, WorkerProcess]):
    """Processes by import header. An evicted one is killed."""

    def popitem(self) -> tuple[str, WorkerProcess]:
        import_header, process = super().popitem()
        process.close()
        return import_header, process


class WorkerSet:
    def __init__(self, environment: Environment, memory_mib: int) -> None:
        self.environment, self.memory_mib = environment, memory_mib
        self._processes: dict[Role, _ProcessCache] = {
            role: _ProcessCache(_PROCESSES_PER_ROLE) for role in ("reader", "elaborator", "judge")
        }
        self._loaded_modules = LRUCache[Imports, frozenset[str]](_MAX_CACHED_IMPORT_SETS)

    def get_process(
        self, role: Role, imports: Imports, deadline: Deadline, module_header: str | None = None
    ) -> WorkerProcess:
        """Return a running process. A `module_header` makes it use Lean's module system."""
        processes, import_header = self._processes[role], module_header or format_imports(imports)
        process = processes.get(import_header)
        if process is None or process.needs_restart or not process.is_alive():
            with deadline.pause():
                if process:
                    processes.pop(import_header).close()
                process = WorkerProcess(
                    self.environment, role, import_header, self.memory_mib, deadline
                )
                processes[import_header] = process
                if not module_header:
                    self._loaded_modules[imports] = frozenset(process.modules)
        return process

    def send_request[R](
        self, role: Role, imports: Imports, request: Request[R], deadline: Deadline
    ) -> R:
        return self.get_process(role, imports, deadline).send_request(request, deadline)

    def _get_loaded_modules(self, imports: Imports, deadline: Deadline) -> frozenset[str]:
        if imports not in self._loaded_modules:
            process = self.get_process("judge", imports, deadline)
            self._loaded_modules[imports] = frozenset(process.modules)
        return self._loaded_modules[imports]

    def resolve_imports(self, modules: Sequence[str], deadline: Deadline) -> Imports:
        """Normalize a header's imports, so that headers with the same modules share workers."""
        root_imports = self.environment.root_imports
        if modules and set(root_imports).isdisjoint(modules):
            return tuple(sorted(set(modules) - {"Init"}))
        if extra_modules := set(modules) - set(root_imports):
            extra_modules -= self._get_loaded_modules(root_imports, deadline)
        return root_imports + tuple(sorted(extra_modules))

    def resolve_candidate_imports(
        self, problem_imports: Imports, modules: Sequence[str], deadline: Deadline
    ) -> Imports:
        """Return the imports for a candidate that requests `modules`, or fail if it may not."""
        if set(modules) <= {"Init", *problem_imports}:
            return problem_imports
        missing_modules = set(modules) - self._get_loaded_modules(problem_imports, deadline)
        if not missing_modules:
            return problem_imports
        imports = self.resolve_imports([*self.environment.root_imports, *problem_imports], deadline)
        if missing_modules := missing_modules - self._get_loaded_modules(imports, deadline):
            message = f"the proof imports `{min(missing_modules)}`, which the problem does not"
            if not self.environment.project:
                message += "; a library other than Lean's own needs --project"
            raise LeanRequestError("import", message)
        return imports

    def close(self) -> None:
        for processes in self._processes.values():
            while processes:
                processes.popitem()
