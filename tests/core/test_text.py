import pytest

from core.errors import InputError
from core.exports.packet import Packet
from core.facts.xmp import Xmp
from core.text import UNDECODED, decode_field, open_text, read_text
from core.xmp import named
from tests.core.metadata import xmp


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_in_any_form_of_unicode_reads_alike(encoding, tmp_path):
    (tmp_path / "text").write_bytes("café\r\n湖 \ufffd".encode(encoding))
    assert read_text(tmp_path / "text") == "café\n湖 \ufffd"


@pytest.mark.parametrize("content", [b"sea\ncaf\xe9", "sea\ncafé".encode("utf-16")[:-1]])
def test_bytes_that_are_not_text_spoil_only_their_line(content, tmp_path):
    (tmp_path / "text").write_bytes(content)
    with open_text(tmp_path / "text") as file:
        assert list(file) == ["sea\n", f"caf{UNDECODED}"]
    with pytest.raises(InputError, match="not UTF-8"):
        read_text(tmp_path / "text")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "œuf", "Müller", "“São Paulo”\r5 €"])
def test_a_short_field_is_not_taken_for_another_script(text, encoding):
    assert decode_field(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("Shift_JIS", "shift_jis"), ("UTF-32", "utf-32"), ("punycode", "utf-8")],
)
def test_xmp_is_read_and_edited_in_the_same_character_sets(declared, encoding):
    content = f'<?xml version="1.0" encoding="{declared}"?>{xmp("湖").decode()}'.encode(encoding)
    read = Xmp()
    read.add(content)
    assert [*read.facts().keywords] == Packet(content).values(named("dc:subject")) == ["湖"]
