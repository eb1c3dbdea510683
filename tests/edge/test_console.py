import json
import re
from importlib.resources import files

FOLDER = files("corral.edge").joinpath("console")
OWN_SCRIPTS = [file for file in FOLDER.rglob("*.js") if file.parent.name != "vendor"]


async def test_its_files_need_no_key_and_are_served_under_a_strict_policy(start):
    http = (await start("gateway", teams={"red": {}})).http

    page = await http.get("/ui")
    policy = page.headers["content-security-policy"]
    assert ("default-src 'self'" in policy, "unsafe-" in policy) == (True, False)
    for path in ["/ui/", *re.findall(r'"(/ui/[^"]+)"', page.text)]:
        assert (await http.get(path)).headers["content-security-policy"] == policy
    for path in ("/ui/nothing.js", "/ui/%2e%2e/door.py", "/ui/%2e%2e/v1/hosts"):
        assert (await http.get(path)).status_code == 404


async def test_a_file_that_the_browser_has_is_not_sent_again(start):
    http = (await start("gateway")).http
    had = {"if-none-match": (await http.get("/ui/app.js")).headers["etag"]}

    assert [(await http.get(f"/ui/{name}.js", headers=had)).status_code for name in ("app", "frame")] == [
        304,
        200,
    ]


def test_no_script_turns_text_into_markup():
    assert OWN_SCRIPTS
    forbidden = r"(inner|outer|adjacent)html|document\.write|https?://"
    assert [file.name for file in OWN_SCRIPTS if re.search(forbidden, file.read_text(), re.IGNORECASE)] == []


def test_only_the_shared_layer_fetches_and_stores():
    by_hand = r"\b(fetch\(|localStorage|sessionStorage|JSON\.parse)"
    assert {file.parent.name for file in OWN_SCRIPTS if re.search(by_hand, file.read_text())} == {"lib"}


def test_each_vendored_library_has_its_licence():
    licences = FOLDER.joinpath("vendor/LICENSES.txt").read_text()
    names = json.loads(FOLDER.joinpath("vendor/versions.json").read_text())
    assert [name for name in names if f"# {name}\n" not in licences] == []
