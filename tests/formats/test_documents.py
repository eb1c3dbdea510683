"""Files with structure give their paragraphs, and come back whole with other text in them."""

import io

import pytest

from corral.api.batches import tags
from corral.client import CorralError
from corral.formats.documents import Replacement
from corral.formats.epub import Epub
from corral.formats.sections import text_of
from corral.formats.subtitles import Subtitles
from corral.formats.text import InputFile
from corral.formats.word import Word
from tests.fakes.office import body_of, docx_of, entry_of, epub_of, with_entry, xlsx_of

MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML"><mi>x</mi><mo>+</mo><mn>1</mn></math>'


def in_capitals(text):
    return tags.with_verbatim_of(text, tags.normalized(text.upper()))


def rewritten(document, change=in_capitals):
    texts = {name: [Replacement(change(each)) for each in texts] for name, texts in document.sections()}
    document.write(output := io.BytesIO(), texts)
    return output.getvalue()


def epub(body, language="", **options):
    return Epub(InputFile("b.epub", epub_of(body, **options)), language)


@pytest.mark.parametrize(
    ("body", "paragraphs", "written"),
    [
        ('<p>他去了<a href="x">北京</a>。</p>', ["他去了<a1>北京</a1>。"], None),
        ("<p>a 10<sup>3</sup> b</p>", ["a 10<sup1>3</sup1> b"], "<p>A 10<sup>3</sup> B</p>"),
        (f"<p>a {MATH} b</p>", ["a <math1>x+1</math1> b"], f"<p>A {MATH} B</p>"),
        (
            '<p>a<a href="#n" id="r">1</a> b<sup><a href="#m">i</a></sup></p>',
            ["a<a1/> b"],
            '<p>A<a href="#n" id="r">1</a> B<sup><a href="#m">i</a></sup></p>',
        ),
        (
            '<p><a href="1">a</a><br class="x"/><br/><a href="2">b</a></p>',
            ["<a1>a</a1>\n<a2>b</a2>"],
            '<p><a href="1">A</a><br class="x"/><br/><a href="2">B</a></p>',
        ),
        (
            '<p>a <cite>b <span class="c">c</span></cite> <code>d<b>e</b></code><!--f--> &lt;a1&gt;</p>',
            ["a <cite1>b <span2>c</span2></cite1> <code3>de</code3><x4/> <\u2060a1>"],
            '<p>A <cite>B <span class="c">C</span></cite> <code>d<b>e</b></code><!--f--> &lt;A1&gt;</p>',
        ),
        (
            '<div>a <p><img src="a.png"/><em id="e">b</em></p> c<pre>d</pre></div>',
            ["a", "b", "c"],
            '<div>A <p><img src="a.png"/><em id="e">B</em></p> C<pre>d</pre></div>',
        ),
        ("<p><ruby>雪<rt>ゆき</rt></ruby>a</p>", ["雪a"], "<p><ruby>雪<rt>ゆき</rt></ruby>A</p>"),
    ],
    ids=["short link", "exponent", "formula", "notes", "contents", "nesting", "loose text", "ruby"],
)
def test_a_page_keeps_every_element_and_the_model_sees_every_word(body, paragraphs, written):
    book = epub(body)

    assert dict(book.sections())["O/ch 1.xhtml"] == paragraphs
    assert body_of(rewritten(book)) == (written or body)


@pytest.mark.parametrize(
    ("initial", "written"),
    [('<span class="d">E</span>', '<span class="d">I</span>t snowed.'), ('<img alt="E"/>', "It snowed.")],
)
def test_a_drop_cap_is_part_of_its_word(initial, written):
    book = epub(f"<p>{initial}s schneite.</p>")

    assert dict(book.sections())["O/ch 1.xhtml"] == ["Es schneite."]
    assert body_of(rewritten(book, lambda _: "It snowed.")) == f"<p>{written}</p>"


def test_text_stays_text_and_what_a_correction_leaves_out_can_still_be_linked_to():
    book = epub('<p>a <em id="e">b</em><img src="a.png"/> c</p>')

    assert body_of(rewritten(book, lambda _: "<script>&\x01 <i9>x</i9>")) == (
        '<p>&lt;script&gt;&amp; <i>x</i><img src="a.png"/><span id="e"/></p>'
    )


@pytest.mark.parametrize(
    ("language", "mode", "direction"),
    [("en", "horizontal-tb", "ltr"), ("ar", "horizontal-tb", "rtl"), ("zh-Hant", "vertical-rl", "rtl")],
)
def test_a_book_takes_its_new_language(language, mode, direction):
    old = epub_of(
        '<p lang="ja">a <i lang="fr">b</i></p>',
        language="ja",
        css="html{-epub-writing-mode: vertical-rl}",
        spine='page-progression-direction="rtl"',
    )

    new = rewritten(Epub(InputFile("b.epub", old), language))

    package, page = entry_of(new, "O/p.opf"), entry_of(new, "O/ch 1.xhtml")
    assert f"<dc:title>WINTERWEG</dc:title><dc:language>{language}<" in package
    assert f'direction="{direction}"' in package
    assert entry_of(new, "O/s.css") == f"html{{-epub-writing-mode: {mode}}}"
    assert "<text>ANFANG</text>" in entry_of(new, "O/toc.ncx")
    assert (f'xml:lang="{language}"' in page, 'dir="rtl"' in page) == (True, language == "ar")
    assert f'<title>WINTERWEG</title></head><body><p lang="{language}">A <i lang="fr">B</i>' in page


def run(text, format=""):
    return f'<w:r><w:rPr>{format}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_a_word_document_keeps_its_formats_links_and_tables():
    rich = (
        f'<w:bookmarkStart w:id="1" w:name="n"/>{run("es sch")}<w:proofErr w:type="spellEnd"/>'
        f"{run('neite ', '<w:noProof/>')}{run('sehr ', '<w:i/>')}"
        f'<w:hyperlink w:anchor="n">{run("hier")}</w:hyperlink>'
        f'<w:r><w:footnoteReference w:id="2"/></w:r>{run(".")}<w:bookmarkEnd w:id="1"/>'
    )
    document = Word(InputFile("a.docx", docx_of("# eins", rich, [["a", "b"]])))
    texts = ["eins", "es schneite <i1>sehr</i1> <a2>hier</a2><x3/>.", "a", "b"]
    assert dict(document.sections()) == {"": texts}

    new = rewritten(document)

    assert dict(Word(InputFile("a.docx", new)).sections()) == {"": [in_capitals(each) for each in texts]}
    for kept in (
        'w:val="Heading1"',
        'w:name="n"',
        'w:anchor="n"',
        '<w:footnoteReference w:id="2"/>',
        "bookmarkEnd",
    ):
        assert entry_of(new, "word/document.xml").count(kept) == 1


CUES = """1
00:00:01,000 --> 00:00:02,500
{\\an8}es schneite die ganze nacht
<font color="red">und</font> auch den ganzen tag

2
00:00:03,000 --> 00:00:04,000
- ja?
- <i>ja</i>.

"""


def test_subtitles_keep_their_times_and_styles():
    cues = Subtitles(InputFile("a.srt", CUES.replace("\n", "\r\n").encode("utf-8-sig")))

    assert dict(cues.sections())[""] == [
        "es schneite die ganze nacht <span1>und</span1> auch den ganzen tag",
        "- ja?\n- <i1>ja</i1>.",
    ]
    assert rewritten(cues, lambda text: text.replace("ja", "yes").replace("tag", "day")).decode() == (
        "\ufeff" + CUES.replace("ja", "yes").replace("tag", "day").replace("\n", "\r\n")
    )
    with pytest.raises(CorralError, match="line 7: write a cue's times"):
        list(Subtitles(InputFile("a.srt", CUES.replace("00:00:03,000", "3").encode())).sections())


def test_a_cue_keeps_its_coordinates_and_its_number_of_lines():
    line = "es schneite die ganze nacht und den tag\n"
    cue = f"1\n00:00:01,000 --> 00:00:02,000  X1:10 X2:90 Y1:5 Y2:20\n{3 * line}\n"

    assert rewritten(Subtitles(InputFile("a.srt", cue.encode()))).decode() == cue.upper()


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx"])
def test_the_strict_form_of_office_files_is_named(name):
    usual, strict = "schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"
    content = docx_of("One.") if name == "a.docx" else xlsx_of(Data=[["One."]])

    with pytest.raises(CorralError, match="is saved as Strict Open XML"):
        text_of(name, with_entry(content, "_rels/.rels", lambda xml: xml.replace(usual, strict)))
