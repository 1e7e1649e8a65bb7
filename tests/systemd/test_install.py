"""`cronlite install` and `uninstall`, for the system."""

UNITS = "/etc/systemd/system"


def test_the_units_are_valid_and_a_second_install_changes_nothing(host):
    assert "systemctl enable --now cronlite" in host.run("cronlite install")

    assert host.run("systemd-analyze verify cronlite.service cronlite.socket 2>&1") == ""
    assert "up to date" in host.run("cronlite install")


def test_uninstall_stops_the_agent_and_keeps_the_jobs(service):
    service.run("cronlite add hello @yearly true")

    assert "/var/lib/cronlite" in service.run("cronlite uninstall")
    assert service.run(f"find {UNITS} /run/cronlite -name 'cronlite.*' -o -name api.sock") == ""
    assert (
        service.run("systemctl list-units --all --no-legend -t service,socket 'cronlite.*'") == ""
    )
    assert "hello" in service.run("cronlite list")
    assert "No units" in service.run("cronlite uninstall")


def test_an_interpreter_with_an_awkward_path_is_run(host):
    python = "'/opt/my 100% $HOME é/bin/python'"
    host.run(f"mv /opt/cronlite '/opt/my 100% $HOME é'; {python} -m cronlite install")

    host.run("systemctl start cronlite; systemctl reload cronlite")
    host.run(f"{python} -m cronlite add hello @yearly true; {python} -m cronlite trigger hello")


def test_install_refuses_with_the_way_out_and_writes_nothing(host):
    def refusal(script, user=None):
        result = host.attempt(script, user=user)
        assert result.returncode == 1
        assert not host.exists(f"{UNITS}/cronlite.socket")
        return result.stderr

    assert "sudo" in refusal("cronlite install", user="bob")
    assert "CRONLITE_HOME" in refusal("CRONLITE_HOME=/srv/jobs cronlite install")
    host.run("systemctl mask cronlite.service")
    assert "unmask" in refusal("cronlite install")
    host.run(f"systemctl unmask cronlite.service; echo '# mine' > {UNITS}/cronlite.service")
    assert "move it away" in refusal("cronlite install")
    assert "move it away" in refusal("cronlite uninstall")
    assert host.run(f"cat {UNITS}/cronlite.service") == "# mine"


def test_without_the_extra_both_install_and_the_service_say_how_to_get_it(host):
    host.run("cronlite install; rm -r /usr/lib/python3/dist-packages/systemd")
    advice = "/opt/cronlite/bin/python3 -m pip install systemd-python"

    assert advice in host.attempt("cronlite install").stderr
    assert host.attempt("systemctl start cronlite").returncode == 1
    assert host.unit_property("SubState") == "failed"
    host.until(lambda: advice in host.messages("-u cronlite"))


def test_install_warns_when_root_would_run_a_users_files(host):
    host.run("chown bob /opt/cronlite")

    assert "change what root runs" in host.attempt("cronlite install").stderr
