"""Writes the documents that the published scripts are tried on. With `describe`, prints what a folder's files hold."""

import hashlib
import re
import sys
import zipfile
from pathlib import Path

import docx
import openpyxl
import pptx
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, RectangleObject, TextStringObject

# Times, and the ids that are drawn at random.
VARYING = re.compile(rb'\d{4}-\d\d-\d\dT[\d:]+Z?|(paraId|durableId|paraIdParent|paraIdPara)="\w+"')


def write_form():
    writer = PdfWriter()
    writer.add_blank_page(200, 200)
    field = DictionaryObject(
        {
            NameObject("/Subtype"): NameObject("/Widget"),
            NameObject("/FT"): NameObject("/Tx"),
            NameObject("/T"): TextStringObject("city"),
            NameObject("/DA"): TextStringObject("/Helvetica 10 Tf 0 g"),
            NameObject("/Rect"): RectangleObject([10, 10, 100, 30]),
        }
    )
    fields = ArrayObject([writer.add_annotation(0, field).indirect_reference])
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
    writer.write("form.pdf")


def write_office_files():
    letter = docx.Document()
    paragraph = letter.add_paragraph("Dear ")
    paragraph.add_run("reader")
    letter.save("letter.docx")
    book = openpyxl.Workbook()
    book.active.append([6, 7, "=A1*B1"])
    book.save("sheet.xlsx")
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Title"
    deck.save("deck.pptx")


def content(path):
    if path.suffix == ".xlsx":
        return list(openpyxl.load_workbook(path, data_only=True).active.values)
    if path.suffix == ".docx":
        return [paragraph.text for paragraph in docx.Document(path).paragraphs]
    if path.suffix == ".pdf":
        reader = PdfReader(path)
        pages = [(page.extract_text(), len(page.annotations or [])) for page in reader.pages]
        return pages, reader.get_form_text_fields()
    if zipfile.is_zipfile(path):
        return sorted(zipfile.ZipFile(path).namelist())
    return hashlib.sha256(VARYING.sub(b"", path.read_bytes())).hexdigest()


if sys.argv[1:] == ["describe"]:
    for file in sorted(Path().rglob("*")):
        if file.is_file() and file.parts[0] != ".agents":
            print(file, content(file))
else:
    write_form()
    write_office_files()
