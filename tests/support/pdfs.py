"""Generates PDFs for tests."""

import itertools

import pymupdf

PROSE = "Every step of this argument follows from the one before it."
INLINE = ["*Problem 1.* Show that apples are even.", "*Solution.* Pair the apples."]


def write_line(page, x, y, line, size=10):
    """`# ` and `## ` begin headings, and stars enclose bold text."""
    if line.startswith("#"):
        marks, line = line.split(" ", 1)
        size, line = {"#": 18, "##": 14}[marks], f"*{line}*"
    x += 5 * (len(line) - len(line.lstrip()))
    for font, part in zip(itertools.cycle(["helv", "hebo"]), line.lstrip().split("*")):
        page.insert_text((x, y), part, fontname=font, fontsize=size)
        x += pymupdf.Font(font).text_length(part, size)


def create_pdf(*pages):
    """Each page is a list of lines, 20 points apart from y = 140."""
    document = pymupdf.open()
    for lines in pages:
        page = document.new_page()
        for index, line in enumerate(lines):
            write_line(page, 72, 140 + 20 * index, line)
    return document


def insert_scan(document, number=0):
    pixmap = create_pdf(INLINE)[0].get_pixmap(dpi=40)
    document[number].insert_image(document[number].rect, pixmap=pixmap)
    return document


def draw_triangle(page, x, y):
    page.draw_polyline([(x, y + 60), (x + 80, y + 60), (x + 30, y), (x, y + 60)])
    for label, point in {"A": (x - 9, y + 64), "B": (x + 83, y + 64), "C": (x + 27, y - 3)}.items():
        page.insert_text(point, label, fontsize=10)
