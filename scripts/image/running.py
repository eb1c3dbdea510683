"""Runs an image's files in a chroot, locked down as in the chart, on this machine's network."""

import json
import shutil
from pathlib import Path

from scripts.image.building import buildah

# In a mount namespace of its own, so these end with the process.
_ENTER = """
set -eu
root=$1 state=$2
shift 2
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount -t proc proc "$root/proc"
for folder in /dev /tmp "$state"; do mount -t tmpfs -o nosuid,mode=1777 tmpfs "$root$folder"; done
mkdir -m 1777 "$root/dev/shm"
for device in null zero random urandom; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
done
if touch "$root/written" 2>/dev/null; then echo "The root is not read-only." >&2; exit 1; fi
exec chroot "$root" "$@"
"""


def chroot_command(image: str, root: Path, config: str, user: str = "") -> list[str | Path]:
    """The image's own command, with a read-only root, an empty /tmp and no capability.

    `root` has the image's files, and gets the config. By default, the user is the image's.
    """
    settings = json.loads(buildah("inspect", "--type=image", image))["OCIv1"]["config"]
    uid, gid = (user or settings["User"]).split(":")
    (root / "etc/corral.yaml").write_text(config)
    for file in ("hosts", "resolv.conf"):
        shutil.copy(Path("/etc", file), root / "etc")
    return [
        *("unshare", "--mount", "sh", "-c", _ENTER, "sh", root, settings["WorkingDir"]),
        *(
            "setpriv",
            f"--reuid={uid}",
            f"--regid={gid}",
            "--clear-groups",
            "--no-new-privs",
            "--bounding-set=-all",
        ),
        *("env", "--ignore-environment", f"--chdir={settings['WorkingDir']}", *settings["Env"]),
        *("CORRAL_CONFIG=/etc/corral.yaml", *settings["Cmd"]),
    ]
