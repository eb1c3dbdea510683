"""Small EPUB, Word and Excel files, made in memory."""

import io
import zipfile

import docx
import openpyxl
from docx.oxml.ns import nsdecls
from docx.oxml.parser import parse_xml

PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf" version="3.0" xml:lang="{language}">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:title>Winterweg</dc:title><dc:language>{language}</dc:language></metadata>
<manifest><item id="one" href="ch%201.xhtml" media-type="application/xhtml+xml"/>
<item id="nav" href="toc.xhtml" media-type="application/xhtml+xml" properties="nav"/>
<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
<item id="css" href="s.css" media-type="text/css"/></manifest>
<spine {spine}><itemref idref="one"/></spine></package>"""
NCX = "<ncx><navMap><navPoint><navLabel><text>Anfang</text></navLabel></navPoint></navMap></ncx>"


def page(body):
    head = "<head><title>Winterweg</title></head>"
    return f'<html xmlns="http://www.w3.org/1999/xhtml">{head}<body>{body}</body></html>'


def epub_of(body, *, language="de", css="", spine=""):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        made.writestr("mimetype", "application/epub+zip", zipfile.ZIP_STORED)
        made.writestr("META-INF/container.xml", '<container><rootfile full-path="O/p.opf"/></container>')
        made.writestr("O/p.opf", PACKAGE.format(language=language, spine=spine))
        made.writestr("O/ch 1.xhtml", page(body))
        made.writestr("O/toc.xhtml", page('<nav><ol><li><a href="ch%201.xhtml">1</a></li></ol></nav>'))
        made.writestr("O/toc.ncx", NCX)
        made.writestr("O/s.css", css)
        made.writestr("O/a.png", b"\x89PNG")
    return content.getvalue()


def entry_of(archive, name):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return opened.read(name).decode()


def body_of(epub):
    return entry_of(epub, "O/ch 1.xhtml").partition("<body>")[2].partition("</body>")[0]


def with_entry(archive, name, change):
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for entry in old.infolist():
            raw = old.read(entry)
            new.writestr(entry, change(raw.decode()) if entry.filename == name else raw)
    return content.getvalue()


def docx_of(*blocks):
    """A block is a paragraph's text, `# ` and a heading, a paragraph's XML, or a table's rows."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif block.startswith("<"):
            document.add_paragraph()._p.extend(parse_xml(f"<w:p {nsdecls('w')}>{block}</w:p>"))
        elif block.startswith("# "):
            document.add_heading(block[2:])
        else:
            document.add_paragraph(block)
    document.save(content := io.BytesIO())
    return content.getvalue()


def xlsx_of(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def with_sheet(xlsx, change):
    workbook = openpyxl.load_workbook(io.BytesIO(xlsx))
    change(workbook.active)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def rows_of(xlsx, sheet):
    return [list(row) for row in openpyxl.load_workbook(io.BytesIO(xlsx))[sheet].values]
