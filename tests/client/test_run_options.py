import pytest

from corral.client.run_options import run_request


def test_an_image_may_be_a_path_as_a_file_may(tmp_path):
    (path := tmp_path / "a.png").write_bytes(b"picture")
    encoded = "cGljdHVyZQ=="
    given = [str(path), path, b"picture", encoded, f"data:image/vnd.x;base64,{encoded}"]

    assert run_request("See.", (), {"images": given}, stream=False).images == [encoded] * 5


def test_a_lambda_is_refused_for_its_lack_of_a_name():
    with pytest.raises(ValueError, match="needs a name"):
        run_request("Add.", [lambda x: x], {}, stream=False)
