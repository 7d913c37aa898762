"""What the allow-list refuses shows in the turn."""

from conftest import json_lines, wait_until
from model import Model


def run_line(moorage, *options):
    return ["run", *moorage.scripted(), "--network", "allow_list", "--session", "s", *options]


def refusals_in(events):
    messages = [event["message"] for event in events]
    return [message["refusal"] for message in messages if message.get("type") == "refusal"]


def test_the_output_names_the_flag_that_lifts_it(moorage):
    prompt = "sh curl -s https://a.test https://a.test http://b.test:81 'http://[fd00::1]'"
    output = moorage.run(*run_line(moorage), f"{prompt} >/dev/null").stdout.decode()
    flags = [line.partition("add ")[2] for line in output.splitlines() if "Refused" in line]
    assert flags == [f"--allow-host {entry}" for entry in ("a.test", "b.test:81", "'[fd00::1]:80'")]
    assert b"Refused a.test:443" in moorage.run("inspect", "s").stdout
    assert not moorage.json(*run_line(moorage), "say again")[-1]["result"].get("refusals")


def test_the_same_line_with_the_flag_gets_through(moorage):
    with Model() as server:
        line = [*run_line(moorage), f"sh curl -s --noproxy '' {server.url}"]
        [refusal] = moorage.json(*line)[-1]["result"]["refusals"]
        result = moorage.json(*line, "--allow-host", refusal["allow_host"])[-1]["result"]
    assert "Not scripted" in result["text"] and not result.get("refusals")


def test_a_first_list_reaches_an_agent_that_started_with_no_network(moorage):
    line = ["run", "--session", "s", *moorage.scripted(), "sh printenv https_proxy"]
    assert "61080" not in moorage.json(*line)[-1]["result"]["text"]
    assert "61080" in moorage.json(*line, "--allow-host", "a.test")[-1]["result"]["text"]


def test_a_first_list_from_the_network_command_reaches_it_too(moorage):
    line = ["run", "--session", "s", *moorage.scripted(), "sh printenv https_proxy"]
    moorage.run(*line)
    moorage.run("network", "allow", "s", "a.test")
    assert "61080" in moorage.json(*line)[-1]["result"]["text"]


def test_a_turn_with_no_host_has_them_once_before_its_end(moorage):
    prompt = "sh until [ -e go ]\ndo sleep 0.02\ndone\ncurl -s https://a.test\ntouch done"
    moorage.run(*run_line(moorage, "--detach"), prompt)
    moorage.kill_background_hosts()
    [sandbox] = moorage.json("sandbox", "ls")
    moorage.sh(sandbox["id"], "touch go")
    wait_until(lambda: "done" in moorage.sh(sandbox["id"], "ls"))
    for host in [moorage.start("attach", "s", "--json") for _ in range(3)]:
        result = json_lines(host.communicate()[0])[-1]["result"]
        assert [refusal["allow_host"] for refusal in result["refusals"]] == ["a.test"]
    events = moorage.json("events", "s")
    assert refusals_in(events) == refusals_in(events[-2:-1]) == result["refusals"]
    assert events[-1]["message"]["type"] == "turn_end"


def test_a_turn_that_fails_has_them_too(moorage):
    prompt = "sh curl -s https://a.test; crash 3"
    result = moorage.json(*run_line(moorage), prompt, status=1)[-1]["result"]
    assert [refusal["host"] for refusal in result["refusals"]] == ["a.test"]


def test_they_are_few_and_hold_no_secret(moorage):
    prompt = "sh curl -s https://$TOKEN.test 'https://[1-30].test'"
    line = run_line(moorage, "--secret", "TOKEN")
    lines = moorage.json(*line, prompt, env={"TOKEN": "dummy-token"})
    hosts = [refusal["host"] for refusal in lines[-1]["result"]["refusals"]]
    assert hosts[1:] == [f"{number}.test" for number in range(1, 20)]
    assert "dummy-token" not in str(lines)
