"""Three containers on a network of their own: `head` with the agent, and two nodes without."""

import contextlib
import subprocess

from tests.systemd.conftest import booted

ADDRESSES = {"head": "10.77.0.1", "node1": "10.77.0.11", "node2": "10.77.0.12"}
_HOSTS = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())


class Cluster:
    def __init__(self, machines):
        self.machines = machines
        self.head = machines["head"]
        self.nodes = {name: machine for name, machine in machines.items() if name != "head"}

    def connect(self):
        self.head.run("ip link add name net type bridge")
        for name, node in self.nodes.items():
            pair = f"ip link add {name} master net up type veth peer name net netns {node.pid}"
            enter = ["nsenter", f"--target={self.head.pid}", "--mount", "--net"]
            subprocess.run([*enter, *pair.split()], check=True)
        for name, machine in self.machines.items():
            address = f"ip address add {ADDRESSES[name]}/24 dev net; ip link set dev net up"
            machine.run(f"hostname {name}; cat >> /etc/hosts; {address}", input=_HOSTS)

    @contextlib.contextmanager
    def cut_off(self, node):
        """Packets are dropped without a word to either side."""
        self.head.run(f"bridge link set dev {node} state disabled")
        try:
            yield
        finally:
            self.head.run(f"bridge link set dev {node} state forwarding; ip neighbour flush all")
            self.nodes[node].run("ip neighbour flush all")

    def apply(self, jobs):
        self.head.write("/srv/jobs.toml", jobs)
        self.head.run("cronlite apply /srv/jobs.toml")

    def start(self, job):
        return self.head.json(f"cronlite trigger {job} --no-wait --json")["id"]

    def run(self, run_id):
        return self.head.api(f"/runs/{run_id}")

    def ended(self, run_id):
        def if_ended():
            run = self.run(run_id)
            return run["finished_at"] and run

        return self.head.until(if_ended)

    def work_on(self, node):
        """The processes of jobs there, which all sleep for 1234 seconds."""
        return self.nodes[node].attempt("pgrep --full '^sleep 1234'").stdout.split()

    def leftovers_on(self, node):
        """All that alice, whose the jobs are, still has running or in /tmp."""
        ours = "pgrep --list-full --uid alice '^(sh|sleep)$'; find /tmp -name 'cronlite-*'"
        return self.nodes[node].attempt(f"set +e; {ours}").stdout

    def arguments_everywhere(self):
        return "".join(machine.run("ps -eww -o args") for machine in self.machines.values())

    def start_sshd(self):
        self.head.run("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519", user="alice")
        key = self.head.run("cat ~alice/.ssh/id_ed25519.pub")
        options = "StrictHostKeyChecking accept-new\nKexAlgorithms curve25519-sha256\n"
        self.head.write("/home/alice/.ssh/config", options, user="alice")
        for node in self.nodes.values():
            node.write("/home/alice/.ssh/authorized_keys", key, user="alice")
            node.run("loginctl enable-linger alice; systemctl start ssh")

    def start_slurm(self):
        settings = f"""
            ClusterName=test
            SlurmctldHost=head
            SlurmUser=slurm
            StateSaveLocation=/var/lib/slurm/slurmctld
            SlurmdSpoolDir=/var/lib/slurm/slurmd
            SlurmctldPidFile=/run/slurm/slurmctld.pid
            ProctrackType=proctrack/linuxproc
            ReturnToService=2
            NodeName={",".join(self.nodes)} CPUs=1
            PartitionName=work Nodes=ALL Default=YES
        """
        lines = "".join(f"{line.strip()}\n" for line in settings.splitlines())
        for name, machine in self.machines.items():
            machine.write("/etc/slurm/slurm.conf", lines)
            machine.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
            machine.run(f"systemctl start {'slurmctld' if name == 'head' else 'slurmd'}")
        self.await_idle_nodes()

    def await_idle_nodes(self):
        states = "sinfo --noheader --Node --format=%t"
        self.head.until(lambda: self.head.attempt(states).stdout.split() == ["idle", "idle"])


@contextlib.contextmanager
def cluster_of(cronlite_layer, layers, scratch):
    with contextlib.ExitStack() as stack:
        machines = {
            name: stack.enter_context(
                booted([cronlite_layer] * (name == "head") + layers, scratch / name)
            )
            for name in ADDRESSES
        }
        cluster = Cluster(machines)
        cluster.connect()
        cluster.head.run("cronlite install; systemctl enable --now cronlite")
        yield cluster
