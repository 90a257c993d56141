"""`ingest`, and the sandbox of the PDF parser."""

import json
import socket
import textwrap
from pathlib import Path

import pymupdf
import pytest

from ragsolver import Settings
from ragsolver.errors import UsageError
from ragsolver.retrieval.pdf import config, sandbox, store
from ragsolver.retrieval.pdf.ingest import ingest_pdf
from tests.support.helpers import run_cli
from tests.support.pdfs import INLINE, PROSE, create_pdf, draw_triangle, insert_scan


@pytest.fixture(autouse=True)
def settings(temporary_home):
    return Settings.from_environment()


@pytest.fixture
def pdf_path(tmp_path):
    create_pdf(INLINE).save(tmp_path / "book.pdf")
    return tmp_path / "book.pdf"


@pytest.fixture
def set_limits(monkeypatch):
    def patch_limits(**values):
        pdf_config = config.load_pdf_config()
        patched_config = pdf_config.model_copy(
            update={"limits": pdf_config.limits.model_copy(update=values)}
        )
        monkeypatch.setattr(
            "ragsolver.retrieval.pdf.ingest.load_pdf_config", lambda: patched_config
        )

    return patch_limits


def test_ingest_stores_a_document_whose_metadata_the_flags_override(settings, tmp_path):
    document = create_pdf(["# Fruit Olympiad 1999", *INLINE])
    draw_triangle(document[0], 200, 220)
    document.save(tmp_path / "Año Uno.pdf")
    flags = ["--title", "T", "--authors", "B", "--year", 2001, "--license", "CC0-1.0"]
    run = run_cli(
        "ingest", tmp_path / "Año Uno.pdf", "--key", "../Two", *flags, "--redistributable"
    )
    assert run.code == 0
    assert run.stdout.startswith("two: 1 cards, 1 paired, 1 figures\n")
    ((directory, stored),) = store.load_documents(settings)
    assert (directory.name, stored.title, stored.authors) == ("two", "T", "B")
    assert (stored.year, stored.license, stored.redistributable) == (2001, "CC0-1.0", True)
    assert pymupdf.Pixmap(directory / stored.cards[0].figures[0].path).width > 100


INVALID_PDFS = {
    "is encrypted": lambda: create_pdf(INLINE).tobytes(
        encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="user", owner_pw="owner"
    ),
    "is broken:": lambda: b"%PDF-1.7\n1 0 obj\n<< /Type",
    "is not a PDF": lambda: b"Problem 1. Apples.",
    "is image-only": lambda: insert_scan(create_pdf([])).tobytes(),
    "has no problem": lambda: create_pdf([PROSE]).tobytes(),
}


@pytest.mark.parametrize("cause", INVALID_PDFS)
def test_invalid_pdf_is_rejected_with_its_cause(cause, settings, tmp_path):
    (tmp_path / "bad.pdf").write_bytes(INVALID_PDFS[cause]())
    with pytest.raises(UsageError, match=f"bad.pdf .*{cause}"):
        ingest_pdf(settings, tmp_path / "bad.pdf")
    assert not [*store.load_documents(settings)]


def test_pdf_over_the_page_or_size_limit_is_rejected(pdf_path, set_limits, settings):
    path = pdf_path
    create_pdf(INLINE, [], []).save(path)
    set_limits(pages=2)
    with pytest.raises(UsageError, match="3 pages, over the limit of 2"):
        ingest_pdf(settings, path)
    path.write_bytes(path.read_bytes() + bytes(2**20))
    set_limits(file_mib=1)
    with pytest.raises(UsageError, match="over the limit of 1 MiB"):
        ingest_pdf(settings, path)


def test_without_the_sandbox_nothing_is_parsed(pdf_path):
    run = run_cli("ingest", pdf_path, env={"RAGSOLVER_BWRAP": "/bin/false"})
    assert run.code == 3 and "sandbox does not start" in run.stderr


@pytest.fixture
def replace_parser(tmp_path, monkeypatch):
    """Replace the parser with other code, as a PDF that exploited it could."""

    def install(code):
        (tmp_path / "parser").mkdir()
        preamble = "import json, os, sys\nprint('ready', flush=True)\n"
        (tmp_path / "parser/__main__.py").write_text(preamble + textwrap.dedent(code))
        monkeypatch.setattr(sandbox, "PARSER_DIRECTORY", tmp_path / "parser")

    return install


def test_the_parser_has_no_files_environment_or_network(
    pdf_path, replace_parser, temporary_home, monkeypatch, settings
):
    monkeypatch.setenv("RAGSOLVER_API_KEY", "secret")
    path = pdf_path
    ingest_pdf(settings, path)
    host_paths = [
        str(p) for p in (path, temporary_home, Path(__file__), config.CONFIG_PATH, "/etc", "/proc")
    ]
    with socket.create_server(("127.0.0.1", 0)) as server:
        replace_parser(f"""
            import socket
            report = [
                [path for path in {host_paths} if os.path.exists(path)],
                [path for path in ("/", "/source", "/source/parser") if os.access(path, os.W_OK)],
                sorted(set(os.environ) - {{"LD_LIBRARY_PATH", "LC_CTYPE", "PWD"}}),
                socket.socket().connect_ex({server.getsockname()}) == 0,
            ]
            print(json.dumps(dict(title=json.dumps(report), author="", created="", repaired=False)))
        """)
        metadata, _ = sandbox.SandboxedPdf(
            settings, path, config.load_pdf_config().limits
        ).parse_pages()
    assert json.loads(metadata.title) == [[], [], [], False]


@pytest.mark.parametrize(
    ("code", "limits", "message"),
    [
        ("import time; time.sleep(30)", {"seconds": 1}, "longer to parse than the limit of 1 s"),
        ("bytearray(2**29)", {"memory_mib": 256}, "MemoryError"),
        ("print('x' * 2**21)", {"output_mib": 1}, "more than the limit of 1 MiB"),
        ("os.abort()", {}, "crashes the parser"),
        ("print('[]')", {}, "output is invalid"),
    ],
)
def test_parser_that_exceeds_a_limit_or_crashes_is_reported(
    code, limits, message, pdf_path, replace_parser, set_limits, settings
):
    replace_parser(code)
    set_limits(**limits)
    with pytest.raises(UsageError, match=message):
        ingest_pdf(settings, pdf_path)


def test_unmarked_pdf_is_sent_to_an_endpoint_only_with_send_private(pdf_path, endpoint, settings):
    endpoint.script = {
        "Summary": [{"summary": "Parity.", "area": "algebra", "techniques": []}],
        "Transcription": [{"text": "Show that $2 | a$."}],
    }
    command = "ingest", pdf_path, *endpoint.flags
    run = run_cli(*command)
    assert run.code == 2
    assert "--send-private" in run.stderr
    assert not endpoint.requests
    assert run_cli(*command, "--send-private").code == 0
    assert next(iter(store.load_documents(settings)))[1].cards[0].summary == "Parity."
