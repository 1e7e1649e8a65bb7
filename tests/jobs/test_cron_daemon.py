"""What a job takes over from the host's cron, its unit and its PAM files."""

import pwd

import pytest

from cronlite.importers.crontab.daemon import find_daemon
from cronlite.importers.crontab.session import session_of

NOBODY = pwd.getpwnam("nobody")
DEBIAN = {
    "usr/sbin/cron": "",
    "etc/debian_version": "12",
    "lib/systemd/system/cron.service": "[Service]\nExecStart=/usr/sbin/cron -f $EXTRA_OPTS\n",
    "etc/pam.d/cron": (
        "session required pam_env.so\nsession required pam_env.so envfile=/etc/default/locale\n"
        "@include common\n# session required pam_umask.so umask=077\n"
    ),
    "etc/pam.d/common": "session [success=ok default=1] /lib/security/pam_limits.so\n",
    "etc/environment": 'PATH="/snap/bin:/usr/bin"\nA=1\n',
}
RED_HAT = {
    "usr/sbin/crond": "",
    "usr/lib/systemd/system/crond.service": (
        "[Service]\nEnvironmentFile=/etc/sysconfig/crond\nExecStart=/usr/sbin/crond -n $CRONDARGS\n"
    ),
    "etc/sysconfig/crond": "CRONDARGS=\nRANDOM_DELAY=9\nOTHER=1\n",
    "etc/locale.conf": 'LANG="de_DE.UTF-8"\nLC_TIME=C\n',
    "etc/pam.d/crond": "auth include system-auth\nsession substack system-auth\n",
    "etc/pam.d/system-auth": "auth required pam_env.so\n-session optional pam_umask.so\n",
    "etc/login.defs": "UMASK\t\t077\n",
    "etc/environment": "PATH=/ignored\nA=1\n",
}


@pytest.fixture
def session(write, tmp_path):
    def session(files, user="nobody", *, system=False, cron=None):
        for name, text in files.items():
            write(name, text)
        return session_of(user, find_daemon(cron, str(tmp_path)), system=system)

    return session


def test_debians_cron_sets_its_own_path_over_pams(session):
    env, keys = session(DEBIAN | {"etc/default/locale": "LC_TIME=de_DE\n"})
    assert env == {"PATH": "/usr/bin:/bin", "A": "1", "LC_TIME": "de_DE", "LANG": "C"}
    assert keys == {"umask": "022", "nice": None, "limits": {}}


def test_ubuntus_cron_leaves_the_path_of_etc_environment(session):
    unit = "[Service]\nExecStart=/usr/sbin/cron -f -P $EXTRA_OPTS\n"
    env, _ = session(DEBIAN | {"lib/systemd/system/cron.service": unit})
    assert env["PATH"] == "/snap/bin:/usr/bin"


def test_cronie_passes_on_its_own_locale_and_opens_no_session_for_roots_system_lines(session):
    env, keys = session(RED_HAT)
    own = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "de_DE.UTF-8", "LC_TIME": "C"}
    assert (env, keys["umask"]) == ({**own, "RANDOM_DELAY": "9", "A": "1"}, "077")
    env, keys = session(RED_HAT, "root", system=True)
    assert (env, keys["umask"]) == ({**own, "RANDOM_DELAY": "9"}, "022")


def test_a_drop_in_and_an_options_file_change_what_cronie_gives(session, tmp_path):
    changes = {
        "etc/sysconfig/crond": 'CRONDARGS="-s -P"\n',
        "etc/systemd/system/crond.service.d/site.conf": (
            '[Service]\nEnvironment="PATH=/opt/my bin" TZ=Asia/Tokyo\nUMask=0007\nNice=4\n'
        ),
    }
    env, keys = session(RED_HAT | changes, "root", system=True)
    assert (env["PATH"], keys["umask"], keys["nice"]) == ("/opt/my bin", "007", 4)
    assert find_daemon(None, str(tmp_path)).zone == "Asia/Tokyo"


def test_a_crontab_of_another_cron_takes_nothing_from_this_hosts(session):
    assert session(DEBIAN, cron="cronie") == ({"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}, {})


@pytest.mark.parametrize(
    ("conf", "limits"),
    [
        ("nobody soft nofile 10\n* - nofile 20\n* hard nofile 30", {"nofile": "10:30"}),
        ("nobody soft nofile 10\n* - nofile 20", {"nofile": "10:"}),
        (f"@:{NOBODY.pw_gid} - cpu 2\n* - cpu 3", {"cpu": "120:120"}),
        ("1000: hard core unlimited # why\n:7 - as 1\n@root - as 1", {"core": ":unlimited"}),
        ("* soft stack 64\n* hard stack 8\n* - nice -5", {"nice": "25:25", "stack": "8192:8192"}),
        ("* - nofile 20\nnobody -", {}),
        ("* - maxlogins 2\n* - nofile many\n* odd nofile 1\nbroken", {}),
    ],
)
def test_limits_conf_is_read_as_pam_reads_it(session, conf, limits):
    files = DEBIAN | {"etc/security/limits.d/site.conf": conf}
    assert session(files).job_keys["limits"] == limits
    assert "nofile" not in session(files, "root").job_keys["limits"]
