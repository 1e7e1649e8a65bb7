"""`cronlite ui`: from the terminal to the web page, logged in."""

import os

import click

from cronlite.cli.command import command, complete_job, connect, find_places
from cronlite.cli.output import print_json, say, styled
from cronlite.places import Places


@command("ui", examples=["cronlite ui", "cronlite ui report", "cronlite ui --port 8080"])
@click.argument("job", required=False, shell_complete=complete_job)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help="The loopback port to open, if the agent has none. By default the setting `port`, or any.",
)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def ui(job: str | None, port: int | None, no_browser: bool, as_json: bool) -> None:
    """Open the web page, at the overview or at JOB.

    The link logs one browser in with your role, once, within five minutes. If no agent is running,
    one is started that fires no schedules and leaves when the page has been closed.
    """
    client = connect()
    path = f"/jobs/{client.job(job)['name']}" if job else "/"
    link = client.request("POST", "/web/link", {"port": port})
    url = f"http://127.0.0.1:{link['port']}{path}#login={link['code']}"
    tunnel = _tunnel_command(link["port"])
    if as_json:
        print_json(
            {"url": url, "port": link["port"], "expires_in": link["expires_in"], "ssh": tunnel}
        )
        return
    if port and port != link["port"]:
        say(f"The agent already listens on port {link['port']}, so the link uses that.")
    say(f"This link works once, within {link['expires_in'] // 60} minutes:")
    say()
    say("  ", styled(url, "bold"))
    say()
    if not no_browser and _has_own_screen() and _open_browser(url):
        say("It is opening in your browser.")
        return
    say("From another machine, first run this there:")
    say()
    say("  ", tunnel)
    say()
    say("If that port is taken there, change the first number, in the link too.")


def _tunnel_command(port: int) -> str:
    """The `ssh` line for the way that the caller came in, as far as that is known."""
    import pwd
    import shlex
    import socket

    # Client address and port, then this host's. sudo drops the variable.
    match os.environ.get("SSH_CONNECTION", "").split():
        case [_, _, host, ssh_port]:
            pass
        case _:
            host, ssh_port = socket.gethostname(), "22"
    try:
        destination = f"{os.environ.get('SUDO_USER') or pwd.getpwuid(os.getuid()).pw_name}@{host}"
    except KeyError:
        destination = host
    options = [] if ssh_port == "22" else ["-p", ssh_port]
    return shlex.join(["ssh", "-N", "-L", f"{port}:127.0.0.1:{port}", *options, destination])


def _has_own_screen() -> bool:
    """Whether a browser started here would be the caller's own, and in front of them."""
    on_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(on_screen) and not {"SSH_CONNECTION", "SUDO_USER"} & os.environ.keys()


def _open_browser(url: str) -> bool:
    """Sends the browser by way of a private file, since any user can read a command's arguments."""
    import html
    import webbrowser
    from pathlib import Path

    places = find_places(as_guest=True)
    page = Path((Places.user() if places.is_anothers else places).state_dir, "login.html")
    try:
        page.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(os.open(page, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">\n')
    except OSError:
        return False
    return webbrowser.open(page.as_uri())
