"""Recall, nDCG and MRR of each kind of search, and the time of a query."""

import argparse
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from math import log2
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from benchmarks import AddCommand, measure_time
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.records import Problem
from ragsolver.retrieval import search, table
from ragsolver.retrieval.corpora import Corpora, Corpus, open_corpora
from ragsolver.retrieval.name_suggestions import NameIndex
from ragsolver.settings import Settings

JudgedRanking = tuple[Sequence[str], Collection[str]]  # a ranking, and what is relevant


def print_metrics(name: str, judged_rankings: Iterable[JudgedRanking], k: int) -> None:
    recall, gain, reciprocal = [], [], []
    for ranking, relevant in judged_rankings:
        ranks = [rank for rank, hit in enumerate(ranking[:k], 1) if hit in relevant]
        ideal = sum(1 / log2(rank + 2) for rank in range(min(k, len(relevant))))
        recall.append(len(ranks) / len(relevant))
        gain.append(sum(1 / log2(rank + 1) for rank in ranks) / ideal)
        reciprocal.append(1 / ranks[0] if ranks else 0)
    print(
        f"{name:<22}recall@{k} {fmean(recall):.3f}  nDCG {fmean(gain):.3f}  "
        f"MRR {fmean(reciprocal):.3f}  of {len(recall)} queries",
        flush=True,
    )


def _load_queries(path: Path) -> list[tuple[str, str]]:
    """MathlibQR's layout: `full_name` is the target, and each field from `q1` on is a query."""
    rows = orjson.loads(path.read_bytes())
    return [(q, row["full_name"]) for row in rows for k, q in row.items() if k[0] == "q" and q]


@contextmanager
def _open_corpora(
    args: argparse.Namespace, names: list[Corpus], dense: bool = True
) -> Iterator[tuple[Corpora, ModelRegistry]]:
    selection = ModelSelection(reranker=getattr(args, "reranker", None))
    with closing(ModelRegistry(Settings.from_environment())) as models:
        yield open_corpora(models, args.project, selection, names, dense=dense), models


def benchmark_queries(args: argparse.Namespace) -> None:
    """Score `search` by channel on MathlibQR, over the targets that the index has."""
    with _open_corpora(args, ["declarations"]) as (corpora, _):
        declarations, pairs = corpora.tables["declarations"], _load_queries(args.queries)
        indexed_targets = {
            chunk.name for chunk in declarations.find_chunks([target for _, target in pairs])
        }
        print(f"{len(indexed_targets)} targets among {declarations.manifest.rows} declarations")
        reranker, corpora.reranker, all_channels = corpora.reranker, None, ["lexical", "dense"]

        def score_channels(name: str, channels: list[str]) -> None:
            def ranking(query: str) -> list[str]:
                hits = search.search_corpora(
                    corpora, [query], search.infer_mode(query), args.k, channels=channels
                )
                return [chunk.name for chunk, _ in hits]

            print_metrics(
                name,
                ((ranking(q), [target]) for q, target in pairs if target in indexed_targets),
                args.k,
            )

        score_channels("lexical", ["lexical"])
        if corpora.embedders:
            score_channels("dense", ["dense"])
            score_channels("hybrid", all_channels)
        if reranker:
            corpora.reranker = reranker
            score_channels("reranked", all_channels)


def benchmark_premises(args: argparse.Namespace) -> None:
    """Score premises on the corpus of proofs, with each proof and its near copies kept out.

    The goal is the theorem's statement. Relevant are the library's theorems that its proof names.
    """
    with _open_corpora(args, ["declarations", "proofs"], dense=False) as (corpora, _):
        selector, proofs = corpora.load_premise_selector(), corpora.tables["proofs"].read_chunks()
        cases = [
            (
                chunk,
                corpora.find_duplicates(Problem(id=chunk.name, statement=f"example {chunk.text}")),
                cited,
            )
            for chunk, cited in zip(proofs, selector.lemmas_by_proof, strict=True)
            if cited
        ]
        print(f"{len(proofs)} proofs in the corpus")
        for name, hidden in ("library alone", range(len(proofs))), ("with the prior", ()):
            rankings = (
                (selector.select_premises(c.text, [*duplicate_rows, *hidden], args.k), r)
                for c, duplicate_rows, r in cases
            )
            print_metrics(name, rankings, args.k)


def benchmark_renames(args: argparse.Namespace) -> None:
    """Score name repair on the library's deprecated theorems: is the successor in the top 3?"""
    with _open_corpora(args, ["declarations"], dense=False) as (corpora, _):
        rows = corpora.tables["declarations"].read_columns("name", "successor", "kind")
    pairs = list(zip(rows["name"], rows["successor"], strict=True))
    current = {name for name, successor in pairs if not successor}
    renamed = [
        pair
        for pair, kind in zip(pairs, rows["kind"], strict=True)
        if kind == "theorem" and pair[1] in current
    ]
    renamed = random.Random(0).sample(renamed, min(args.count, len(renamed)))
    sampled_names = {old for old, _ in renamed}
    deprecated_names = {name for name, successor in pairs if successor}
    for label, hidden in (
        ("while deprecated", ()),
        ("once removed", sampled_names),
        ("all removed", deprecated_names),
    ):
        names = NameIndex(pair for pair in pairs if pair[0] not in hidden)
        print_metrics(label, ((names.find_similar(old), [new]) for old, new in renamed), 3)


def benchmark_latency(args: argparse.Namespace) -> None:
    """Time hybrid queries on a copy of the index that is grown to --rows by repeating its rows.

    Only --embedded rows are embedded. The others get those rows' vectors, shifted at random.
    """
    import pyarrow as pa

    with (
        _open_corpora(args, ["declarations"], dense=False) as (corpora, models),
        TemporaryDirectory() as directory,
    ):
        source_table, rng = corpora.tables["declarations"], np.random.default_rng(0)
        with models.plan_memory():
            corpora.embedders["declarations"] = encoder = models.register_encoder(args.embedder)
        row_ids = rng.permutation(source_table.manifest.rows)[: args.embedded].tolist()
        seeds = encoder().embed_texts([chunk.passage for chunk in source_table.read_rows(row_ids)])
        vectors = seeds[np.arange(args.rows) % len(seeds)]
        added = vectors[len(seeds) :]
        added += rng.normal(0, 0.5 / seeds.shape[1] ** 0.5, added.shape)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        data = source_table.read_arrow(*table.Chunk.model_fields, "words")
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        data = data.take(np.arange(args.rows) % len(data)).append_column("vector", column)
        manifest = source_table.manifest.model_copy(update={"embedder": args.embedder})
        large_table = corpora.tables["declarations"] = table.write_table(
            Path(directory), manifest, data
        )
        texts = [query for query, _ in _load_queries(args.queries)][:200]
        for channels in (["lexical", "dense"], ["lexical"], ["dense"]):
            times = [
                measure_time(
                    lambda q=q, c=channels: search.search_corpora(corpora, [q], "nl", channels=c)
                )[1]
                for q in texts
            ]
            print(f"{' and '.join(channels):<22}median {1000 * median(times):.1f} ms")
        rankings = (
            (
                list(large_table.search_dense(vector, search.CHANNEL_DEPTH, None)),
                large_table.search_dense(vector, 10, None, exact=True),
            )
            for vector in encoder().embed_texts(texts, as_queries=True)
        )
        print_metrics("against exact", rankings, 10)


def add_commands(command: AddCommand) -> None:
    add = {
        run: command(run.__name__.removeprefix("benchmark_"), run)
        for run in (benchmark_queries, benchmark_premises, benchmark_renames, benchmark_latency)
    }
    for add_argument in add.values():
        add_argument("--project", type=Path)
    for run in (benchmark_queries, benchmark_latency):
        add[run]("queries", type=Path, help="MathlibQR's JSON file")
    add[benchmark_queries]("--reranker")
    add[benchmark_queries]("-k", type=int, default=10)
    add[benchmark_premises]("-k", type=int, default=16)
    add[benchmark_renames]("--count", type=int, default=500)
    add[benchmark_latency]("--embedder", required=True)
    add[benchmark_latency]("--embedded", type=int, default=5000)
    add[benchmark_latency]("--rows", type=int, default=280_000)
