"""Builds images with buildah, which needs no daemon, on a base from debootstrap, which needs no registry."""

import shutil
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.parts.cache import PartError, cache_folder, say

ROOT = Path(__file__).parents[2]
BASE = "localhost/corral-base"
CA_FILE = "/etc/ssl/certs/ca-certificates.crt"
_PACKAGES = "python3,python3-venv,ca-certificates"


def buildah(*arguments: str | Path, quiet: bool = True) -> str:
    command = ["buildah", "--root", cache_folder("image", "storage"), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE if quiet else None, text=True)
    if done.returncode:
        raise PartError(f"`buildah {arguments[0]}` failed; its own words are above.")
    return (done.stdout or "").strip()


@contextmanager
def files_of(image: str) -> Iterator[tuple[str, Path]]:
    """A container made from the image, and the folder that holds its files."""
    container = buildah("from", "--quiet", "--pull=never", image)
    try:
        yield container, Path(buildah("mount", container))
    finally:
        buildah("rm", container)


def make_base() -> None:
    """Debian with Python. It trusts the certificates that this machine does, such as a proxy's."""
    if BASE in buildah("images", "--format", "{{.Name}}").split():
        return
    say("Making a base image with debootstrap.")
    with files_of("scratch") as (container, root):
        bootstrap = ["debootstrap", "--variant=minbase", f"--include={_PACKAGES}", "bookworm", root]
        if subprocess.run(bootstrap, stdout=subprocess.DEVNULL).returncode:
            raise PartError("debootstrap failed; its own words are above.")
        for package in root.glob("var/cache/apt/archives/*.deb"):
            package.unlink()
        shutil.copy(ssl.get_default_verify_paths().cafile or CA_FILE, root / CA_FILE[1:])
        variables = [f"{name}={CA_FILE}" for name in ("SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")]
        variables.append("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
        buildah("config", *(f"--env={each}" for each in variables), container)
        buildah("commit", "--quiet", container, BASE)


def build(dockerfile: str, tag: str, **arguments: str) -> None:
    options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    # In a chroot, since an OCI runtime needs cgroups that many a virtual machine does not offer.
    options += ["--isolation=chroot", "--layers", "--pull=never", f"--tag={tag}"]
    buildah("build", *options, "--file", ROOT / "deploy" / dockerfile, ROOT, quiet=False)
