"""A maintenance window, pings and metrics, as an admin meets them on a host with the package."""

SERVER = """
import http.server, time

class Switch(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.path.partition("?")[0], flush=True)
        time.sleep(1000 if "hangs" in self.path else 0)
        self.send_response(500 if "fails" in self.path else 200)
        self.end_headers()

server = http.server.ThreadingHTTPServer(("127.0.0.1", 9000), Switch)
print("ready", flush=True)
server.serve_forever()
"""
SETTINGS = """
[targets]
works.ping = "http://127.0.0.1:9000/works/{job}"
fails.ping = "http://127.0.0.1:9000/fails/{job}"
hangs.ping = "http://127.0.0.1:9000/hangs/{job}"
events.command = 'echo $CRONLITE_EVENT >> /events'
"""


def test_a_run_waits_out_a_hold_and_a_killed_agent_and_is_then_reported(packaged):
    host = packaged
    host.write("/server.py", SERVER)
    host.write("/etc/cronlite/config.toml", SETTINGS)
    host.run("""
        touch /pings /events; python3 /server.py >/pings 2>/dev/null &
        cronlite reload
        cronlite add work umask --umask 027 --tag db \\
            --notify-to works,fails,hangs,events --notify-on start,success
    """)
    assert "release --tag db" in host.attempt("cronlite hold --tag db --reason disks").stderr
    host.run("cronlite trigger work --no-wait; systemctl kill --signal=KILL cronlite")
    host.until(lambda: host.unit_property("NRestarts") == "1")
    assert host.run("cronlite status").startswith("On hold: disks")
    assert "cronlite_holds 1" in host.run("cronlite metrics").splitlines()
    host.until(lambda: host.run("cat /pings") == "ready")

    host.run("cronlite release")
    pings = {"/works/work/start", "/works/work", "/fails/work", "/hangs/work/start"}
    host.until(lambda: pings <= set(host.run("cat /pings").split()))
    host.until(lambda: host.run("cat /events").split() == ["start", "success"])
    assert host.run("cronlite logs work") == "0027"
    host.until(lambda: "could not reach fails" in host.run("cronlite status"))
