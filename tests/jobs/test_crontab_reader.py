from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronlite.importers.crontab.convert import convert
from cronlite.importers.crontab.daemon import CronDaemon
from cronlite.importers.crontab.names import name_for
from cronlite.importers.crontab.reader import read_crontab, split_command
from cronlite.importers.crontab.reconcile import reconcile
from cronlite.importers.crontab.secrets import secrets_in
from cronlite.importers.crontab.sources import Source
from cronlite.jobs.job import Job

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def converted(text, *, system=False, everything=False, cron="generic", **source):
    source.setdefault("daemon", CronDaemon(cron))
    content = text.encode() if isinstance(text, str) else text
    return convert(
        Source(source.pop("path", None), content, system, **source), everything=everything
    )


def jobs(text, **options):
    conversion = converted(text, **options)
    assert not conversion.errors
    return [planned.job for planned in reconcile(conversion.candidates, [], "root")]


@pytest.mark.parametrize(
    ("text", "command", "stdin"),
    [
        (r"date +\%F", "date +%F", None),
        (r"echo '50%' done", "echo '50", "' done\n"),
        (r"cat%one%%two\%%", "cat", "one\n\ntwo%\n"),
        (r"echo a\\%in", "echo a\\", "in\n"),
        (r"cat%a\\b\n", "cat", "a\\\\b\\n\n"),
        ("cat%", "cat", ""),
        ("cat%kept  ", "cat", "kept  \n"),
        ("echo a \t ", "echo a", None),
        ("echo a\\  ", "echo a\\ ", None),
        ("echo a # not a comment", "echo a # not a comment", None),
    ],
)
def test_percent_signs_and_backslashes_mean_what_they_do_to_cron(text, command, stdin):
    assert split_command(text) == (command, stdin)


def test_a_setting_serves_only_later_lines():
    first, second = jobs("@daily a\nA = 'x y'\nSHELL=/bin/bash\nHOME=/srv\nPATH=/opt\n@daily b\n")
    assert (first.env, first.shell, first.working_dir) == (
        {"PATH": "/usr/bin:/bin"},
        "/bin/sh",
        None,
    )
    assert (second.env["A"], second.env["PATH"]) == ("x y", "/opt")
    assert (second.shell, second.working_dir) == ("/bin/bash", "/srv")
    assert (first.overlap, first.catch_up, first.paused) == ("allow", "none", True)


def test_cron_tz_moves_the_schedule_and_tz_only_warns():
    text = "TZ=Asia/Tokyo\n@daily a\nCRON_TZ=Europe/Oslo\n@daily b\nCRON_TZ=\n@daily c\n"
    assert [job.timezone for job in jobs(text)] == [None, "Europe/Oslo", None]
    assert [note.line for note in converted(text).warnings] == [1]


def test_output_is_mailed_to_whoever_cron_would_mail():
    text = (
        "@daily root a\n@daily bob b\nMAILTO=ops, dev@example.org\n@daily bob c\n"
        '@daily bob -n d\nMAILTO=""\n@daily bob e\n'
    )
    made = jobs(text, system=True)
    both = ("user:ops", "dev@example.org")
    assert [job.notify.to for job in made] == [("user:root",), ("user:bob",), both, both, ()]
    assert "output" in made[2].notify.on
    assert (made[3].command, made[3].notify.on) == ("d", ("every_failure",))


def test_the_settings_for_mail_become_keys():
    text = (
        "SITE=example.org\nMAILTO=$USER@${SITE}\nMAILFROM=cron-$LOGNAME\n"
        'CONTENT_TYPE="text/html; charset=utf-8"\nCONTENT_TRANSFER_ENCODING=base64\n@daily bob a\n'
        "MAILFROM=-x\n@daily bob b\n"
    )
    first, second = (job.notify for job in jobs(text, system=True))
    assert (first.to, first.mail_from) == (("bob@example.org",), "cron-bob")
    assert (first.content_type, first.content_encoding) == ("text/html; charset=utf-8", "base64")
    assert second.mail_from is None
    assert "MAILFROM is not used" in converted(text, system=True).warnings[-1].text


@pytest.mark.parametrize(
    ("written", "ran"),
    [
        ("5 9,22-5 * * *", "5 9 * * *"),
        ("0 0 * * MON,sat-sun", "0 0 * * MON"),
        ("0 0 1 * sat-sun", "0 0 1 * *"),
        ("0 0 25-5 * mon", "0 0 * * mon"),
        ("0 0 25-5,*/2 * mon", "0 0 1-31/2 * mon"),
        ("30 0 * * sat-sun", None),
        ("0 1 * * 1-0", None),
        ("0 0 */2 * 5-1/2", None),
        ("0 0 25-5 * fri-mon", None),
        ("0 22-5 * * *", None),
        ("0 0 1 nov-feb *", None),
    ],
)
def test_a_backward_range_matches_nothing_as_in_cron(written, ran):
    conversion = converted(f"{written} a\n@daily b\n")
    assert [each.job.expression for each in conversion.candidates] == [ran] * bool(ran) + ["@daily"]
    note, *_ = conversion.warnings if ran else conversion.left
    assert "runs backwards" in note.text


def test_a_line_that_never_ran_wakes_only_for_all_and_with_a_warning():
    conversion = converted("0 0 * * sat-sun a\n", everything=True)
    assert conversion.candidates[0].job.expression == "0 0 * * sat-sun"
    assert "never ran" in conversion.warnings[0].text
    assert "22-23,0-5" in converted("0 22-5 * * * a\n", everything=True).errors[0].text


@pytest.mark.parametrize(
    ("setting", "january", "july"),
    [
        ("UTC+3", "-0300", "-0300"),
        ("GMT-02:00", "+0200", "+0200"),
        ("IST-5:30", "+0530", "+0530"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "+0100", "+0200"),
        (":/usr/share/zoneinfo/Asia/Tokyo", "+0900", "+0900"),
        ("Europe/Berlim", "+0000", "+0000"),
    ],
)
def test_cron_tz_means_what_the_c_library_makes_of_it(setting, january, july):
    conversion = converted(f"CRON_TZ={setting}\n@daily a\n", cron="cronie")
    zone, year = ZoneInfo(conversion.candidates[0].job.timezone), datetime.now().year + 1
    assert [f"{datetime(year, month, 9, tzinfo=zone):%z}" for month in (1, 7)] == [january, july]
    assert len(conversion.warnings) == ("Tokyo" not in setting)


def test_the_two_crons_read_one_file_differently():
    text = 'CRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\nA="x "\nUSER=u\n@daily echo a\\\\b\\%\n'
    [debian], [cronie] = (jobs(text, cron=cron) for cron in ("debian", "cronie"))
    assert (debian.timezone, debian.jitter, debian.command) == (None, 0, r"echo a\b%")
    assert (cronie.timezone, cronie.jitter, cronie.command) == ("Asia/Tokyo", 300, r"echo a\\b%")
    assert (debian.env["A"], debian.env["USER"], debian.env["PATH"]) == ("x", "u", "/usr/bin:/bin")
    assert (cronie.env["A"], "USER" in cronie.env) == ("x ", False)
    assert cronie.env["PATH"] == "/usr/bin:/bin:/usr/sbin:/sbin"
    assert [note.line for note in converted(text, cron="debian").warnings] == [1, 2]


@pytest.mark.parametrize("line", ["A=", "-@daily a", "0~5 * * * * a", "@daily -n a"])
def test_what_only_cronie_runs_does_not_wake_silently_on_debian(line):
    assert "Debian's cron" in converted(f"{line}\n", cron="debian").warnings[0].text
    assert converted(f"{line}\n", cron="cronie").warnings == []


def test_a_random_delay_is_shared_by_the_file_and_spares_reboot():
    dump, upload, boot = jobs("RANDOM_DELAY=30\n0 1 * * * dump\n5 1 * * * upload\n@reboot boot\n")
    assert dump.jitter_seed == upload.jitter_seed is not None
    assert (dump.jitter, upload.jitter, boot.jitter) == (1800, 1800, 0)


@pytest.mark.parametrize(
    ("command", "habit"),
    [
        ("cd /srv && source env && work", "source"),
        ("work &> /dev/null", "&>"),
        ("work&>>log", "&>"),
        ("[[ -f x ]] && work", "[["),
        ("sleep $((RANDOM \\% 9)); work", "$RANDOM"),
        ("sleep ${RANDOM:0:2}; work", "$RANDOM"),
        ("diff <(a) b", "<("),
        ("bash -c 'source env; work &> log $RANDOM' >&2 # a &> b", None),
    ],
)
def test_what_only_bash_understands_gets_a_warning_under_sh(command, habit):
    warnings = converted(f"@daily {command}\n").warnings
    assert [f"`{habit}`" in note.text for note in warnings] == [True] * bool(habit)
    assert converted(f"SHELL=/bin/bash\n@daily {command}\n").warnings == []


def test_cronies_options_are_kept():
    (job,) = jobs("RANDOM_DELAY=5\n-0~9 1 * * * x\n")
    assert (job.expression, job.jitter, job.journal_output) == ("0~9 1 * * *", 300, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("61 * * * * root x", "minute"),
        ("* * * * root x", "weekday"),
        ("0 0 12 * * ? root x", "user's name"),
        ("* * * * * /bin/x y", "user's name"),
        ("* * * * * root", "a command must follow"),
        ("* * * * * root %input", "a command must follow"),
        ("@every 5m root x", "no preset"),
        ("export A=b", "no `export`"),
        ('A="b" # note', "quote"),
        ("CRON_TZ=Mars/Olympus", "unknown time zone"),
        ("0\u00a01 * * * root x", "U+00A0"),
        ("@daily root caf\udce9", "UTF-8"),
        ("@daily root a\0b", "NUL"),
        ("@daily root " + "x" * 70000, "64 KiB"),
        ("words", "expected NAME=value"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_line_is_reported_by_number_and_nothing_is_taken(line, message):
    text = f"@daily root ok\n{line}\n\n{line}\n".encode(errors="surrogateescape")
    conversion = converted(text, system=True)
    assert [note.line for note in conversion.errors] == [2, 4]
    assert message in conversion.errors[0].text
    assert conversion.candidates == []


def test_a_crontab_whose_jobs_would_outgrow_the_limit_is_refused_early():
    (error,) = converted("".join(f"V{n}={'x' * 99}\n@daily a\n" for n in range(50_000))).errors
    assert "32 MiB" in error.text
    assert error.line < 2000


def test_traps_that_cannot_be_seen_get_a_warning():
    text = "@daily echo\u00a0hi\r\n@daily alert 90%\r\nA=$B # c\r\n@daily a"
    assert [note.line for note in converted(text).warnings] == [0, 0, 1, 2, 3, 3]


def test_a_sixth_field_and_a_continued_line_are_named_as_such():
    assert "five fields" in converted("0 0 12 * * * run\n").errors[0].text
    assert "continued" in converted("@daily tar \\\n  -czf x\n").errors[0].text
    assert "UTF-8" in converted("@daily x\n".encode("utf-16")).errors[0].text


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("test ! -d /run/systemd/system && work", True),
        (r"test -x /usr/bin/w -a \! -d /run/systemd/system && work", True),
        ("[ -x /w ] && if [ ! -d /run/systemd/system ]; then work; fi", True),
        ("test -e /run/systemd/system || work", True),
        ("[ -d /run/systemd/system ] && exit 0; work", True),
        ("if [ -d /run/systemd/system ]; then exit; fi; work", True),
        ("[ -d /run/systemd/system ] && systemctl reload w", False),
        ("[ ! -d /run/systemd/system ] || systemctl reload w", False),
        ("ls /run/systemd/system", False),
        ("test -e /run/systemd/system || A=1 work $(date) > /var/log/w", True),
        ("cd / && [ ! -d /run/systemd/system/ ] && { a; for x in 1; do b; done; } | c", True),
        ("command -v w >/dev/null && ! test -d '/run/systemd/system' && (w || v)", True),
        ("if [ ! -d /run/systemd/system ]; then a; else b; fi", False),
        ("if [ ! -d /run/systemd/system ]; then a; elif [ -x b ]; then b; fi", False),
        ("[ ! -d /run/systemd/system ] && a; b", False),
        ("[ ! -d /run/systemd/system ] && a || b", False),
        ("a; test -d /run/systemd/system || b", False),
        ("[ -d /run/systemd/system -a -f /off ] || work", False),
        ("[ ! -d /run/systemd/system -o -f /on ] && work", False),
        ("( [ -d /run/systemd/system ] && exit ); work", False),
        ("[ -d /run/systemd/system ] && : > /var/log/w", False),
        ('[ -n "$(work)" -a ! -d /run/systemd/system ] && b', False),
        ("if [ -d /run/systemd/system", False),
    ],
)
def test_lines_that_do_nothing_under_systemd_are_left_unless_all_are_asked_for(command, left):
    text = f"@daily root {command}\n"
    assert len(converted(text, system=True).left) == left
    assert len(converted(text, system=True).candidates) != left
    assert len(jobs(text, system=True, everything=True)) == 1


def test_a_packages_file_is_left_but_the_admins_lines_in_etc_crontab_are_taken():
    text = "17 * * * * root cd / && run-parts --report /etc/cron.hourly\n@daily root mine\n"
    owned = {"system": True, "package": "cron"}
    assert jobs(text, path="/etc/cron.d/x", **owned) == []
    assert [job.command for job in jobs(text, path="/etc/crontab", **owned)] == ["mine"]
    assert len(jobs(text, path="/etc/cron.d/x", everything=True, **owned)) == 2


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/usr/local/bin/Backup.sh >/dev/null 2>&1", "backup"),
        ("cd /srv && flock -n /run/lock/x nice -n 19 ./sync-files --all", "sync-files"),
        ("[ -x /usr/bin/a ] && A=1 /usr/bin/python3.11 -u /srv/etl.py", "etl"),
        ("sudo -u www-data php artisan schedule:run", "artisan-schedule-run"),
        ("bash -c 'sleep 5; /opt/rotate'", "rotate"),
        ("timeout 5m curl -fsS https://me:hunter2@example.org/tick?key=x", "curl-example.org"),
        ("test -x /a || { cd / && run-parts --report /etc/cron.daily; }", "run-parts-cron.daily"),
        ("pgrep -x worker >/dev/null || /opt/start-worker", "start-worker"),
        ("ps ax | grep -q x || mountpoint -q /b && mkdir -p /b/x && rsync -a /a /b", "rsync"),
        ("systemctl is-active -q nginx || systemctl restart nginx", "systemctl-restart"),
        ("perl -e 'sleep int(rand(3600))' && certbot -q renew", "certbot-renew"),
        ("[ -f /off ] && exit 0; . /opt/nightly.sh; exit $?", "nightly"),
        ("pgrep nginx || exit 1", "pgrep-nginx"),
        ("echo hi; exit 1", "echo"),
        ("find /var/tmp -mtime +7 -delete", "find-tmp"),
        ("~/bin/résumé", "resume"),
        ("./备份", "job"),
        ("..", "job"),
    ],
)
def test_a_job_is_named_after_what_it_runs(command, name):
    assert name_for(command) == name


def test_names_do_not_depend_on_the_order_of_lines():
    lines = ["@daily backup a\n", "@daily backup b\n", "@hourly sync\n"]
    names = [job.name for job in jobs("".join(lines))]
    assert len(set(names)) == 3
    assert [job.name for job in jobs("".join(reversed(lines)))] == names[::-1]


def test_secrets_are_told_from_other_settings():
    secret = {"PGPASSWORD": "x", "API_KEY": "x", "DB": "postgres://me:pw@db/x", "GH_TOKEN": "x"}
    plain = {"PGPASSFILE": "/x", "KEYBOARD": "de", "TOKEN_FILE": "/x", "URL": "https://a/b@c"}
    assert secrets_in(secret | plain) == secret


WORD = st.text("abcé/.-_'\"$=#%\\", min_size=1, max_size=8)
COMMAND = st.lists(WORD, max_size=3).map(lambda words: " ".join(["run", *words, "end"]))
FIELDS = st.sampled_from(["* * * * *", "*/5 9-17 * * mon-fri", "05 4 1,15 JAN 7", "@reboot"])
SETTING = st.tuples(st.sampled_from("ABC"), st.text("ab é=#%$\\", max_size=6).map(str.strip))
ENTRY = st.tuples(FIELDS, COMMAND, st.none() | st.text("ab %\n", min_size=1).map("{}.\n".format))
BLANK = st.text(" \t", min_size=1, max_size=3)


@seeded
@given(st.lists(SETTING | ENTRY, max_size=6), st.data())
def test_a_crontab_means_what_was_written_however_it_was_saved(items, data):
    lines, env, expected = [], {}, []
    for item in items:
        pad, gap = data.draw(st.just("") | BLANK), data.draw(BLANK)
        lines += data.draw(
            st.lists(st.sampled_from(["", " \t", "# caf\udce9", " #é=1"]), max_size=1)
        )
        if len(item) == 2:
            quote = data.draw(st.sampled_from(["", '"', "'"]))
            lines.append(f"{pad}{item[0]}{pad}={pad}{quote}{item[1]}{quote}{pad}")
            env = {**env, item[0]: item[1]}
            continue
        fields, command, stdin = item
        text = command.replace("\\", "\\\\").replace("%", "\\%")
        text += "%" + stdin.replace("%", "\\%").replace("\n", "%") if stdin else pad
        lines.append(f"{pad}{fields.replace(' ', gap)}{gap}bob{gap}{text}")
        expected.append((len(lines), fields, "bob", command, stdin, env))
    newline = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    start, end = (
        data.draw(st.sampled_from(["", "\ufeff"])),
        data.draw(st.sampled_from(["", newline])),
    )
    content = (start + newline.join(lines) + end).encode(errors="surrogateescape")
    crontab = read_crontab(content, system=True)
    assert crontab.errors == []
    found = [(x.number, x.expression, x.user, x.command, x.stdin, x.env) for x in crontab.lines]
    assert found == expected


PIECES = [
    "* * * * * ",
    "@daily ",
    "root ",
    "-n ",
    "test -d /run/systemd/system ",
    "5-1 ",
    "CRON_TZ=",
    "MAILFROM=",
    "if ",
    "-",
    "A=",
    "HOME=",
    "MAILTO=",
    "\n",
    *"%\\'\"($ ;&|{})",
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3)), st.booleans())
def test_any_bytes_give_errors_or_sound_jobs_that_a_second_import_finds(pieces, system):
    conversion = converted(b"".join(pieces), system=system)
    made = [planned.job for planned in reconcile(conversion.candidates, [], "root")]
    assert [Job.parse(job.to_dict()) for job in made] == made
    assert len({job.name for job in made}) == len(made)
    assert all(again.state == "present" for again in reconcile(conversion.candidates, made, "root"))
