"""Other users' rights, and filesystems that stall, come and go, or send no notifications."""

import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Home, wait_for

pytestmark = pytest.mark.usefixtures("as_root")


def confined(drop, tmp_path, prefix):
    """A second agent, on the same folder, that is started through a command prefix."""
    drop.home.stop()
    home = Home(tmp_path / "confined")
    command = [*prefix, sys.executable, "-m", "cronlite", "start"]
    home.process = subprocess.Popen(command, env=home.env, stdin=subprocess.DEVNULL)
    home._started.append(home.process)
    wait_for(home._is_up)
    drop.home = home
    return home


def inside(home, script):
    subprocess.run(["nsenter", "-m", f"-t{home.process.pid}", "sh", "-ec", script], check=True)


def test_a_root_agent_looks_with_the_users_rights(drop):
    private = drop.root / "private"
    private.mkdir(mode=0o700)
    (drop.root / "link").symlink_to(private)
    drop.add("nosy", glob="link/*", user="daemon")
    drop.add(user="daemon")
    (private / "secret-name").write_text("secret")
    assert wait_for(lambda: drop.problem("nosy")).endswith("link: Permission denied")
    assert drop.home.runs("nosy") == []

    with (drop.folder / "slow.csv").open("w"):  # Root's file, which the user takes no lease on.
        drop.home.restart()
        drop.all_that_ran()
        assert drop.all_that_ran() == []
    [watcher] = drop.watcher_pids()
    status = Path(f"/proc/{watcher}/status").read_text()
    assert "Uid:" + f"\t{pwd.getpwnam('daemon').pw_uid}" * 4 in status
    assert f"CapPrm:\t{1 << 28:016x}" in status

    private.chmod(0o755)
    wait_for(lambda: drop.home.runs("nosy"))
    assert drop.problem("nosy") is None


def test_without_a_lease_a_write_with_no_close_holds_the_file_back(drop, tmp_path):
    with confined(drop, tmp_path, ["setpriv", "--bounding-set=-lease"]):
        drop.add(user="daemon")
        drop.all_that_ran()
        with (drop.folder / "slow.csv").open("w") as slow:
            assert drop.all_that_ran() == []
            slow.write("half")
            slow.flush()
            assert drop.all_that_ran() == []
            slow.write(" and half")
        assert drop.all_that_ran() == ["slow.csv=half and half"]


def test_a_stalled_filesystem_holds_up_only_its_own_job(drop, stalled):
    drop.add("stuck", glob=f"{stalled}/*.csv")
    drop.home.add("waits", wait_for={"path": f"{stalled}/*.csv"})
    drop.home.client.trigger("waits")
    drop.add()
    drop.put("a.csv")
    assert drop.all_that_ran() == ["a.csv=whole"]
    assert wait_for(lambda: drop.problem("stuck")).endswith("does not answer")
    wait_for(lambda: "does not answer" in drop.home.runs("waits")[0]["reason"])
    drop.home.client.remove_job("stuck")
    assert drop.home.stop() == 0
    wait_for(lambda: not drop.watcher_pids())


def test_fuse_is_polled_and_an_unmount_makes_nothing_run_again(drop, tmp_path):
    if not shutil.which("bindfs"):
        pytest.skip("needs the package bindfs")
    server = drop.root / "server"
    server.mkdir()
    with confined(drop, tmp_path, ["unshare", "--mount"]) as home:
        # Writes to `server` bypass the mount, as another host's would.
        mount = (
            f"CRONLITE_HOME={home.path} bindfs -o attr_timeout=0,nonempty {server} {drop.folder}"
        )
        drop.add()
        drop.all_that_ran()
        inside(home, mount)
        (server / "a.csv").write_text("whole")
        wait_for(lambda: "a.csv=whole" in drop.ran())
        inside(home, f"umount --lazy {drop.folder}")
        drop.all_that_ran()
        inside(home, mount)
        (server / "b.csv").write_text("whole")
        wait_for(lambda: "b.csv=whole" in drop.ran())
        (server / "c.csv").write_text("whole")
        wait_for(lambda: "c.csv=whole" in drop.ran())
        assert [each[0] for each in drop.ran()] == ["m", "a", "m", "b", "c"]


def test_a_folder_that_cannot_be_watched_is_polled_and_shown(drop, tmp_path):
    limit = 'echo 0 > /proc/sys/user/max_inotify_watches; exec "$@"'
    with confined(drop, tmp_path, ["unshare", "--map-root-user", "sh", "-ec", limit, "sh"]):
        drop.add()
        assert "so it is polled: raise the sysctl" in wait_for(drop.problem)
        drop.put("a.csv")
        assert drop.all_that_ran() == ["a.csv=whole"]
