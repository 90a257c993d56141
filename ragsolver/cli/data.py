"""download a public benchmark at a pinned revision"""

import argparse
import logging
from pathlib import Path

from ragsolver.cli import shared

_logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="minif2f, minif2f-v2s, proofnet, putnambench or lean-workbook")
    add("--out", type=Path, metavar="DIR", help="default: data/ in RAGSOLVER_HOME")
    add("--sources", type=Path, metavar="FILE", help="your own datasets.toml, as for a mirror")


def run(args: argparse.Namespace) -> int:
    from ragsolver.inputs.datasets import download_dataset
    from ragsolver.settings import CONFIGS

    settings = shared.create_settings()
    sources_path = args.sources or CONFIGS / "datasets.toml"
    output_directory = args.out or settings.cache_directory / "data"
    path, row_count = download_dataset(settings, args.name, sources_path, output_directory)
    _logger.info(
        "%d rows; licence and credit are in %s", row_count, path.with_suffix(".LICENSE.txt")
    )
    print(path)
    return 0
