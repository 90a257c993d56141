"""Progress bars, which are drawn only if `Settings.show_progress` is true."""

import threading
from typing import Any

from tqdm import tqdm

from ragsolver.settings import Settings

# The default lock is a multiprocessing one, which starts a resource tracker process.
tqdm.set_lock(threading.RLock())


def create_progress_bar(settings: Settings, description: str, **options: Any) -> tqdm[Any]:
    """Create a bar on stderr. `options` are those of `tqdm`, such as `iterable` and `total`."""
    return tqdm(desc=description, disable=not settings.show_progress, **options)
