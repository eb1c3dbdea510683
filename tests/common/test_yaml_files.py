import pytest

from corral.client import CorralError
from corral.common.yaml_files import read_document


def test_aliases_work_but_cannot_make_a_small_file_huge(tmp_path):
    path = tmp_path / "a.yaml"
    levels = ["k0: &k0 [x]", *(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]" for n in range(40))]

    path.write_text("\n".join(levels[:2]))
    assert read_document(path)["k1"] == [["x"], ["x"]]
    for text, cause in (("\n".join(levels), "aliases expand"), ("&a [*a]", "nested too deeply")):
        path.write_text(text)
        with pytest.raises(CorralError, match=cause):
            read_document(path)
