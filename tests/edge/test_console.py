import re
from importlib.resources import files


async def test_its_files_need_no_key_and_are_served_under_a_strict_policy(start):
    http = (await start("gateway", teams={"red": {}})).http

    page = await http.get("/ui")
    policy = page.headers["content-security-policy"]
    assert ("default-src 'self'" in policy, "unsafe-" in policy) == (True, False)
    for path in ["/ui/", *re.findall(r'"(/ui/[^"]+)"', page.text)]:
        assert (await http.get(path)).headers["content-security-policy"] == policy
    for path in ("/ui/nothing.js", "/ui/%2e%2e/door.py", "/ui/%2e%2e/v1/hosts"):
        assert (await http.get(path)).status_code == 404


def test_no_script_turns_text_into_markup():
    scripts = list(files("corral.edge").joinpath("console").rglob("*.js"))
    assert scripts
    assert [
        file.name for file in scripts if re.search(r"HTML|document\.write|https?://", file.read_text())
    ] == []
