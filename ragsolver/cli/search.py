"""search declarations, proofs and ingested problems"""

import argparse
import sys
from contextlib import closing

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("query", nargs="+", metavar="QUERY", help="words, Lean, or an error message of Lean's")
    add("--mode", choices=("nl", "formal", "exemplar", "error"), help="default: guessed")
    add("--json", action="store_true", help="one object a line")
    add(
        "-k",
        "--limit",
        type=shared.create_range_parser(int, 1, 1000),
        default=10,
        metavar="N",
        help="default: 10",
    )
    add("--kind", help="such as theorem, def, class, proof or card")
    add(
        "--module", "--document", metavar="NAME", help="a module with those below it, or a document"
    )
    add("--area", metavar="NAME")
    add("--lexical", action="store_true", help="load no embedder")
    add("--rerank", action="store_true", help="rerank with the default reranker")
    shared.add_project_argument(parser)
    shared.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import orjson

    from ragsolver.models import model_files
    from ragsolver.models.registry import ModelRegistry
    from ragsolver.retrieval import declarations, search
    from ragsolver.retrieval.corpora import open_corpora
    from ragsolver.runs.summary import escape_unprintable

    query = " ".join(args.query).encode(errors="replace").decode()
    mode = args.mode or ("exemplar" if args.kind in ("proof", "card") else search.infer_mode(query))
    if args.rerank and not args.reranker:
        args.reranker = model_files.load_catalog().defaults["reranker"]
    search_filter = search.SearchFilter(args.kind, args.module, args.area)
    with closing(ModelRegistry(shared.create_settings())) as models:
        names, selection = search.get_corpus_names(mode), shared.create_model_selection(args)
        corpora = open_corpora(models, args.project, selection, names, dense=not args.lexical)
        hits = search.search_corpora(corpora, [query], mode, args.limit, search_filter)
    for rank, (chunk, score) in enumerate(hits, 1):
        locator = declarations.format_locator(chunk)
        if args.json:
            fields = chunk.model_dump(exclude={"uses", "used"}) | {"locator": locator}
            print(orjson.dumps({"rank": rank, "score": score, "mode": mode, **fields}).decode())
            continue
        note = f", deprecated for {chunk.successor or 'good'}" if chunk.deprecated else ""
        print(escape_unprintable(f"{rank:>2}. {chunk.name} ({chunk.kind}{note})"))
        for text in filter(None, [chunk.text, chunk.doc.partition("\n\n")[0], locator]):
            print("    " + escape_unprintable(" ".join(text.split())[:400]))
    if not hits:
        print("ragsolver: nothing was found", file=sys.stderr)
    return 0
