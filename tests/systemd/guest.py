"""The container's machine under a kernel of its own: Debian's, with all of cgroup v2.

qemu emulates it in software, so it needs no KVM and is slow. Commands go over a serial port.
"""

import json
import platform
import re
import shlex
import shutil
import subprocess

from tests.packaging.artifacts import built_once
from tests.systemd import image
from tests.systemd.container import Container

PATIENCE = 300
KERNEL_PACKAGE = "linux-image-cloud-amd64"  # It has NVMe and ext4 built in, so needs no initrd.
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 "
    "systemd.mask=serial-getty@ttyS0.service "  # Without udev it would wait in vain.
    "transparent_hugepage=never"  # Making huge pages takes minutes under emulation.
)
COMMAND_SERVER = """
import json, os, subprocess, tty
port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
tty.setraw(port)
with open(port) as requests, open(port, "w", closefd=False) as replies:
    print("ready", file=replies, flush=True)
    for line in requests:
        done = subprocess.run(**json.loads(line), capture_output=True, errors="replace")
        print(json.dumps([done.returncode, done.stdout, done.stderr]), file=replies, flush=True)
"""
COMMAND_UNIT = """
[Unit]
After=systemd-user-sessions.service systemd-logind.service
[Service]
ExecStart=/usr/bin/python3 /opt/commands.py
"""


def unmet_need():
    if platform.machine() != "x86_64" or not shutil.which("qemu-system-x86_64"):
        return "booting a guest needs an x86-64 machine with the package qemu-system-x86"
    return image.unmet_need()


def kernel():
    def fetch(folder):
        folder.mkdir()
        needs = subprocess.check_output(["apt-cache", "depends", KERNEL_PACKAGE], text=True)
        package = re.search(r"Depends: (linux-image-\S+)", needs)[1]
        unpack = f"apt-get download -qq {package}; dpkg-deb --fsys-tarfile *.deb | tar x ./boot"
        subprocess.run(["sh", "-ec", unpack], cwd=folder, check=True)

    return next(built_once(image.CACHE / "kernel", fetch).glob("boot/vmlinuz-*"))


def make_disk(layers, scratch):
    changes, disk = scratch / "changes", scratch / "disk.img"
    wanted = changes / "etc/systemd/system/multi-user.target.wants"
    wanted.mkdir(parents=True)
    (changes / "opt").mkdir()
    (changes / "opt/commands.py").write_text(COMMAND_SERVER)
    (wanted.parent / "commands.service").write_text(COMMAND_UNIT)
    (wanted / "commands.service").symlink_to("../commands.service")
    mkfs = ["mkfs.ext4", "-q", "-d", scratch / "root", disk, "1G"]
    subprocess.run([*image.overlaid(layers, changes, scratch), *mkfs], check=True)
    return disk


class Guest(Container):
    def __init__(self, disk, console):
        self._disk = disk
        self._console = console
        self._qemu = None

    def attempt(self, script, *, user=None, input=""):
        shell = ["bash", "-ec", script]
        if user:
            shell = ["runuser", "--login", user, "--command", shlex.join(shell)]
        request = {"args": shell, "input": input, "env": image.ENVIRONMENT}
        print(json.dumps(request), file=self._qemu.stdin, flush=True)
        reply = self._qemu.stdout.readline()
        return subprocess.CompletedProcess(shell, *json.loads(reply or '[1, "", "powered off"]'))

    def until(self, condition, timeout=PATIENCE):
        return super().until(condition, timeout)

    def boot(self):
        self._qemu = subprocess.Popen(
            [
                *("setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-accel", "tcg"),
                *("-nodefaults", "-display", "none", "-no-reboot", "-m", "384", "-smp", "2"),
                *("-drive", f"file={self._disk},format=raw,if=none,id=root,cache=unsafe"),
                *("-device", "nvme,drive=root,serial=root", "-kernel", kernel()),
                *("-append", KERNEL_ARGUMENTS),
                *("-serial", f"file:{self._console}", "-serial", "stdio"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._qemu.stdout.readline() == "ready\n", self._console.read_text(errors="replace")

    def reboot(self):
        self.attempt("systemctl reboot")
        self._qemu.wait(PATIENCE)
        self.cut_power()
        self.boot()

    def cut_power(self):
        if self._qemu:
            with self._qemu:
                self._qemu.kill()
