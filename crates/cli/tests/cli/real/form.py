"""Writes the files that the published scripts are tried on: a PDF with one field, and a Word document."""

import zipfile

from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, RectangleObject, TextStringObject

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

with zipfile.ZipFile("letter.docx", "w") as letter:
    runs = "<w:r><w:t>Dear </w:t></w:r><w:r><w:t>reader</w:t></w:r>"
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = f"<w:body><w:p>{runs}</w:p></w:body>"
    letter.writestr("word/document.xml", f'<w:document xmlns:w="{space}">{body}</w:document>')
