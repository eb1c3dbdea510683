"""A PDF with one line of text on each page."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def _dictionary(**members):
    named = {key: NameObject(f"/{each}") if isinstance(each, str) else each for key, each in members.items()}
    return DictionaryObject({NameObject(f"/{key}"): each for key, each in named.items()})


def pdf_of(*lines, password=None):
    writer, file = PdfWriter(), io.BytesIO()
    font = _dictionary(Type="Font", Subtype="Type1", BaseFont="Helvetica")
    for line in lines:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 50 700 Td ({line}) Tj ET".encode())
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()
