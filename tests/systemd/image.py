"""The container's root filesystem: Debian 12 with cronlite's dependencies, built once and cached.

`python -m tests.systemd.image` builds it ahead of the tests.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.packaging.artifacts import PROJECT, built_once

CACHE = Path("/var/cache/cronlite-tests")
VENV = "/opt/cronlite"
USERS = ("alice", "bob")
PACKAGES = (
    "bash-completion,cron,curl,dbus,dbus-user-session,libpam-systemd,polkitd,procps,python3,"
    "python3-systemd,python3-venv,sudo,systemd,systemd-sysv,tzdata"
)
SETUP = f"""
python3 -m venv --system-site-packages {VENV}
{VENV}/bin/pip install --quiet --no-index /wheels/*.whl
for user in {" ".join(USERS)}; do useradd --create-home --shell /bin/bash $user; done
echo 'alice ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/alice
echo box > /etc/hostname
echo '127.0.0.1 localhost box' > /etc/hosts
systemctl --quiet disable cron apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer
systemctl --quiet mask console-getty
"""
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}


def unmet_need():
    """Why this machine cannot boot the container, or None if it can."""
    if os.geteuid() != 0:
        return "booting a systemd container needs root"
    for program, package in (("systemd-nspawn", "systemd-container"), ("mmdebstrap", "mmdebstrap")):
        if not shutil.which(program):
            return f"booting a systemd container needs the package {package}"
    if sys.version_info[:2] != (3, 11):
        return "the container needs wheels for Debian 12's Python: run the tests under 3.11"
    return None


def base():
    """The layer with everything but cronlite."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    recipe = repr((PACKAGES, SETUP, sorted(project["dependencies"])))

    def build(root):
        subprocess.run(
            ["mmdebstrap", "--quiet", "--variant=apt", f"--include={PACKAGES}", "bookworm", root],
            stdin=subprocess.DEVNULL,
            check=True,
        )
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", root / "wheels"]
        subprocess.run([*download, *project["dependencies"]], check=True)
        subprocess.run(["chroot", root, "sh", "-ec", SETUP], env=ENVIRONMENT, check=True)

    CACHE.mkdir(parents=True, exist_ok=True)
    return built_once(CACHE / hashlib.sha256(recipe.encode()).hexdigest()[:16], build)


def anacron():
    """A layer in which anacron and logrotate are installed, and stopped."""
    units = "anacron.service anacron.timer logrotate.timer"
    return _with_package("anacron logrotate", "bookworm", units)


def cronie():
    """A layer in which cronie takes the place of cron, and is stopped. Debian 12 has none."""
    return _with_package("cronie", "trixie", "cronie.service")


def sshd():
    """A layer with OpenSSH, stopped, and with what links containers and tries other shells."""
    return _with_package("openssh-server iproute2 busybox", "bookworm", "ssh.service")


def slurm():
    """A layer like that one, with Slurm and munge too."""
    packages = "openssh-server iproute2 slurm-wlm munge"
    return _with_package(packages, "bookworm", "ssh.service slurmctld slurmd")


def _with_package(package, release, units):
    script = f"""
        sed -i -n 1s/bookworm/{release}/p /etc/apt/sources.list
        apt-get -qq update
        apt-get -qq install --no-install-recommends {package} >/dev/null
        systemctl --quiet disable {units}
    """
    key = hashlib.sha256(script.encode()).hexdigest()[:8]
    return built_once(Path(f"{base()}-{key}"), lambda layer: _run_over_base(script, layer))


def install_wheel(wheel, layer):
    """Fill `layer` with what pip adds to the base when it installs the wheel."""
    (layer / "wheels").mkdir(parents=True)
    shutil.copy(wheel, layer / "wheels")
    script = f"""
        {VENV}/bin/pip install --quiet --no-index '/wheels/{wheel.name}[systemd]'
        ln -s {VENV}/bin/cronlite /usr/local/bin/
    """
    _run_over_base(script, layer)


def install_deb(deb, layer):
    """Fill `layer` with what the Debian package adds. Its agent then starts at boot."""
    layer.mkdir()
    shutil.copy(deb, layer / "cronlite.deb")
    _run_over_base("dpkg --force-unsafe-io -i /cronlite.deb >/dev/null", layer)


def _run_over_base(script, layer):
    with tempfile.TemporaryDirectory(dir=layer.parent) as scratch:
        command = overlaid([base()], layer, Path(scratch))
        command += ["chroot", f"{scratch}/root", "sh", "-ec", script]
        subprocess.run(
            command, env={**ENVIRONMENT, "DEBIAN_FRONTEND": "noninteractive"}, check=True
        )


def overlaid(layers, changes, scratch):
    """A command prefix under which `scratch/root` shows the layers, top one first.

    The mount is private to the command, so it goes away by itself however the tests end.
    """
    for folder in (changes, scratch / "work", scratch / "root"):
        folder.mkdir(exist_ok=True)
    options = f"lowerdir={':'.join(map(str, layers))},upperdir={changes},workdir={scratch}/work"
    mount = 'mount -t overlay overlay -o "$1" "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "sh", options, scratch / "root"]


if __name__ == "__main__":
    print(unmet_need() or (base(), anacron(), cronie(), sshd()))
