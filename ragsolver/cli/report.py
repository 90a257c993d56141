"""statistics of runs, as text, Markdown, JSON, CSV, LaTeX, JUnit XML and a web page"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="DIR")
    add("--out", type=Path, metavar="DIR", help="default: report/ in the first run")
    add(
        "--baseline", type=Path, metavar="RUN", help="exit 1 if a problem proved there no longer is"
    )
    add("--group-by", metavar="COLUMN", help="a column of `metadata`, such as a checkpoint")


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.report import formats, tables, writers

    output_directory = args.out or args.runs[0] / "report"
    report = writers.write_report(
        args.runs, output_directory, baseline=args.baseline, group_by=args.group_by
    )
    print(*map(formats.render_text, tables.build_tables(report)), sep="\n")
    print(f"report: {output_directory / 'report.html'}")
    return bool(report["regressions"])
