"""examples/python/server.py, in a browser."""

import contextlib
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from browser import Browser
from command import BUILD, ROOT, python_package, wait_until


@contextlib.contextmanager
def serving(moorage, port):
    argv = [sys.executable, ROOT / "examples/python/server.py", "s", str(port)]
    env = {**moorage.env, "PYTHONPATH": str(BUILD / "python")}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@pytest.mark.slow
def test_the_page_has_every_event_once_though_the_server_is_killed_mid_turn(moorage, tmp_path):
    python_package()
    first, second = tmp_path / "first", tmp_path / "second"
    gate = "sh timeout 300 sh -c 'until [ -e {} ]\ndo sleep 0.1\ndone'".format
    script = f"say <i>a</i>; {gate(first)}; count 50; {gate(second)}; say end"
    moorage.abandon(*moorage.scripted(provider="local"), "--session", "s", script)

    with Browser(tmp_path / "profile") as browser:
        with serving(moorage, 0) as url:
            browser.open(url)
            wait_until(lambda: browser.each("main") == ["<i>a</i>"])
            for header, status in [({"Last-Event-ID": "x"}, 400), ({"Host": "other.test"}, 421)]:
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with pytest.raises(urllib.error.HTTPError, match=str(status)) as refusal:
                    direct.open(urllib.request.Request(url + "events", headers=header))
                refusal.value.close()
        wait_until(lambda: browser.each("p") == ["Disconnected"])
        first.touch()
        with serving(moorage, url.rstrip("/").rpartition(":")[2]):
            wait_until(lambda: browser.each("main")[0].endswith("49 "))
            second.touch()
            wait_until(lambda: browser.each("main")[0].endswith("[completed]\n"))

        counted = "".join(f"{n} " for n in range(50))
        assert browser.each("main") == [f"<i>a</i>{counted}end\n[completed]\n"]
        stored = [str(event["seq"]) for event in moorage.json("events", "s")]
        assert browser.each("span", "dataset.seq") == stored
