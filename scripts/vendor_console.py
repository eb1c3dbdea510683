"""Copies the console's libraries from npm into the package, so that pip alone installs it.

To update one, change its version in services/corral/edge/console/vendor/versions.json, run
`.venv/bin/python scripts/vendor_console.py`, and then the browser tests. It needs npm.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

VENDOR = Path(__file__).parents[1] / "services/corral/edge/console/vendor"
MODULES = {
    "preact.js": "preact/dist/preact.mjs",
    "hooks.js": "preact/hooks/dist/hooks.mjs",
    "htm.js": "htm/dist/htm.mjs",
    "markdown-it.js": "markdown-it/dist/browser/markdown-it.esm.min.mjs",
}
BUNDLED_IN_MARKDOWN_IT = ("entities", "linkify-it", "mdurl", "punycode.js", "uc.micro")


def for_the_browser(source: str) -> str:
    """A bare import would need an inline import map, which the content policy forbids."""
    source = re.sub(r'from\s*"preact"', 'from"./preact.js"', source)
    return re.sub(r"//# sourceMappingURL=.*", "", source).rstrip() + "\n"


def main() -> None:
    versions = json.loads((VENDOR / "versions.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        wanted = [f"{name}@{version}" for name, version in versions.items()]
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *wanted], check=True)
        installed = Path(folder, "node_modules")
        for name, source in MODULES.items():
            (VENDOR / name).write_text(for_the_browser((installed / source).read_text()))
        licences = [
            f"# {name}\n\n{next((installed / name).glob('LICENSE*')).read_text().strip()}\n"
            for name in (*versions, *BUNDLED_IN_MARKDOWN_IT)
        ]
        (VENDOR / "LICENSES.txt").write_text("\n".join(licences))


if __name__ == "__main__":
    main()
