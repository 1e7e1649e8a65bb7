"""What `via` adds to its launcher, with one that costs almost nothing and with ssh."""

import json

from benches import launchers
from benches.scoreboard import ms
from tests.cluster.cluster import cluster_of
from tests.systemd import image


def report(score, launcher, figures):
    ours, bare = figures["start"]
    added = ours - bare
    score(f"via {launcher}, added to a run", ms(added), f"bare {ms(bare)}; 5 ms", added < 0.005)
    ours, bare = figures["gigabyte"]
    comparison = f"a pipe {ms(bare)}; {ours / bare:.2f}x, target 1.5x"
    score(f"via {launcher}, a gigabyte of output", ms(ours), comparison, ours <= 1.5 * bare)


def test_a_local_launcher(agent, score):
    report(score, "env", launchers.measure(agent.client, ["env"]))


def test_ssh(base_layer, cronlite_layer, tmp_path, score):
    """Over a shared connection, as the time of a handshake varies by more than is measured."""
    with cluster_of(cronlite_layer, [image.sshd(), base_layer], tmp_path) as cluster:
        cluster.start_sshd()
        head, shared = cluster.head, "-S /home/alice/shared node1"
        head.run(f"ssh -fNM {shared} >/dev/null 2>&1", user="alice")
        head.copy_in(launchers.__file__, "/root/launchers.py")
        printed = head.run_for_long(f"{image.VENV}/bin/python /root/launchers.py ssh {shared}")
    report(score, "ssh", json.loads(printed))
