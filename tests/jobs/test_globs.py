import glob
import pickle
import random

import pytest

from cronlite.errors import InvalidError
from cronlite.jobs.globs import Glob, escape
from cronlite.jobs.job import Job
from cronlite.jobs.parsing import decode_job, encode_job
from cronlite.watcher.folders import FolderReader

NAMES = ["a", "b", "ab.csv", ".a", ".b.csv", "1.csv", "a\nb"]
PARTS = ["*", "**", "a", "?", "*.csv", ".*", "[ab]", "[!a]*", "a*", "[0-9].csv"]


def test_matching_and_scanning_agree_with_pythons_glob(tmp_path):
    draw, files = random.Random(0), set()
    for _ in range(150):
        path = tmp_path.joinpath(*(f"{name}" for name in draw.choices(NAMES, k=draw.randint(1, 4))))
        if not files & set(path.parents) and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            files |= {path} if len(path.parts) > len(tmp_path.parts) + 1 else set()
            path.touch() if path in files else path.mkdir()
    paths, matched = set(map(str, files)), 0
    for _ in range(400):
        pattern = "/".join([str(tmp_path), *draw.choices(PARTS, k=draw.randint(1, 4))])
        wanted, ours = set(glob.glob(pattern, recursive=True)) & paths, Glob(pattern)
        reading = FolderReader(ours)
        reading.scan([ours.base])
        assert set(reading.files) == set(filter(ours.matches, paths)) == wanted, pattern
        matched += bool(wanted)
    assert matched > 100


@pytest.mark.parametrize(
    "pattern, yes, no",
    [
        ("/in/*.{csv,tsv}", "/in/a.tsv", "/in/a.json"),
        ("/in/{a,.b}*", "/in/.b1", "/in/.c"),
        ("/in/[^a]", "/in/b", "/in/a"),
        ("/in/[old]/x", "/in/[old]/x", "/in/old/x"),
        ("/" + escape("a[1]{x,y}*?") + "/*", "/a[1]{x,y}*?/f", "/a1x/f"),
        ("/*", "/a", "/a/b"),
    ],
)
def test_further_forms(pattern, yes, no):
    assert Glob(pattern).matches(yes) and not Glob(pattern).matches(no)


@pytest.mark.parametrize(
    "pattern, cause",
    [
        ("in/", "names a folder"),
        ("in/*/", "names a folder"),
        ("in/[a.csv", "not closed"),
        ("in/[a/b]", "not closed"),
        ("in/[z-a]", "backwards"),
        ("in/[[:digit:]]", "classes"),
        (r"in/.*\.csv", "escapes nothing"),
        ("{in/a,out/b}", "cannot hold"),
        ("*/../a", "cannot follow"),
        ("s3://bucket/*", "URL"),
        ("~ana/*", "home folder"),
        ("x" * 256 + "*", "255 bytes"),
        ("in/$CRONLITE_LOGICAL_DATE.csv", "no slot"),
        ("$ROOT/*", "not in the job's `env`"),
    ],
)
def test_a_glob_that_can_never_match_is_refused(pattern, cause):
    with pytest.raises(InvalidError, match=f"on_file.glob: .*can never match: .*{cause}"):
        Job(name="j", command="true", on_file={"glob": pattern})


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"on_file": {"settle": 1}}, "on_file.glob: is missing"),
        ({"on_file": {"glob": "*"}, "expression": "@daily"}, "expression: cannot be set beside"),
        ({"on_file": {"glob": "*"}, "depends_on": ["a"]}, "depends_on: cannot be set beside"),
        ({"wait_for": {"path": "in/*[z-a]"}}, "wait_for.path: .* can never match"),
        ({"wait_for": {"path": "${HOME:%Y}"}}, "only a slot's time or date"),
        ({"wait_for": {"command": "true", "settle": 1}}, "settle: goes only with `path`"),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, cause):
    with pytest.raises(InvalidError, match=cause):
        Job(name="j", command="true", **keys)


def test_on_file_survives_every_form():
    job = Job(name="j", command="true", on_file={"glob": "in/*.csv", "settle": 90})
    assert job.to_dict()["on_file"] == {"glob": "in/*.csv", "settle": "1m30s"}
    assert decode_job(encode_job(job)) == pickle.loads(pickle.dumps(job)) == job


def test_a_glob_is_matched_through_another_way_to_its_folder():
    old = Glob("/old/in/*/*.csv")
    assert old.seen_from("/new/in", "/data/in", "/data/in").matches("/new/in/a/x.csv")
    assert old.seen_from("/new", "/data", "/data/in").matches("/new/in/a/x.csv")
    assert not old.seen_from("/new", "/data", "/data/in").matches("/new/out/a/x.csv")
    assert old.seen_from("/new", "/data/in/a", "/data/in").matches("/new/x.csv")
    assert not old.seen_from("/new", "/data/in/a/b", "/data/in").matches("/new/x.csv")
    assert old.seen_from("/new/in", "/data/input", "/data/in") is None
