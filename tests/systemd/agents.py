"""The system's agent, or a user's, on a booted machine: one way to give either a job."""

import tomli_w


class Agent:
    def __init__(self, host, user):
        self.host = host
        self.user = user
        self.manager = "--user" if user else "--system"
        self.shell(f"cronlite install {'--user' if user else ''}")
        self.shell(f"systemctl {self.manager} enable --now cronlite")

    def shell(self, script):
        return self.host.run(script, user=self.user)

    def start(self, command, name="job", **keys):
        """Add a job, which starts in its user's home, and trigger it."""
        keys = {"command": command, **keys} if command else keys
        file = tomli_w.dumps({"jobs": {name: keys}})
        script = f"cd; cat > {name}.toml; cronlite apply {name}.toml"
        self.host.run(f"{script}; cronlite trigger {name} --no-wait", user=self.user, input=file)

    def run(self, command, name="job", **keys):
        self.start(command, name, **keys)
        return self.ended(name)

    def ended(self, name="job"):
        """The last attempt of the job's newest run, once that has ended."""

        def newest():
            run = self.host.runs(name, user=self.user)[0]
            return (
                run["state"] in ("success", "failed", "cancelled", "skipped")
                and run["attempts"][-1]
            )

        return self.host.until(newest)

    def log(self, name="job"):
        return self.shell(f"cronlite logs {name}")

    def written(self, file):
        """What a job writes to this file in its home, once it is there."""
        return self.host.until(lambda: self.shell(f"cat ~/{file} 2>&- || :"))

    def alive(self, pid):
        return self.host.attempt(f"ps -o state= -p {pid}").stdout.strip() not in ("", "Z")

    def runner(self):
        return int(self.host.run("pgrep --newest --full 'cronlite[.]runner [{]'"))

    def cgroups(self):
        """The names of the attempts' cgroups."""
        pattern = "*/cronlite-runner-*.scope/*-*"
        return self.host.run(f"find /sys/fs/cgroup -type d -path '{pattern}' -printf '%f '").split()
