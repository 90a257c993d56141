"""`configs/pdf.toml`."""

from ragsolver.settings import CONFIGS, ConfigModel, load_toml

CONFIG_PATH = CONFIGS / "pdf.toml"


class PdfLimits(ConfigModel):
    file_mib: int
    pages: int
    seconds: int
    memory_mib: int
    output_mib: int


class LabelWords(ConfigModel):
    problem: str
    statement: str
    solution: str
    of: str
    problems: str
    solutions: str
    contents: str
    ignored: str


class AnnotationPrompts(ConfigModel):
    page: str
    formulas: str
    figure: str
    card: str


class PdfConfig(ConfigModel):
    limits: PdfLimits
    words: LabelWords
    prompts: AnnotationPrompts


def load_pdf_config() -> PdfConfig:
    return load_toml(PdfConfig, CONFIG_PATH)
