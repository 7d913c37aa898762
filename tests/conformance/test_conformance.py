"""Every scenario, on every runner. README.md describes them."""

import pytest
from driver import API, RUNNERS, scenario
from driver.play import Play
from engines.private_host import PrivateHost, Unavailable
from engines.sshd import Sshd

SCENARIOS = scenario.read_all()

# A runner's messages are checked on the thread that reads them.
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def play(runner, steps, folder):
    performance, failed = Play(runner, folder), True
    try:
        performance.run(steps)
        failed = False
    finally:
        performance.close(failed)


@pytest.mark.parametrize("case", SCENARIOS, ids=lambda case: case.name)
@pytest.mark.parametrize("runner", RUNNERS)
def test_scenario(runner, case, tmp_path):
    if runner in case.skip:
        pytest.skip(case.skip[runner])
    play(runner, case, tmp_path)


@pytest.fixture(scope="module")
def ssh_options():
    try:
        with PrivateHost() as host:
            yield {"host": "tunnelled", "config": str(Sshd(host).config)}
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [c for c in SCENARIOS if c.has_sandbox], ids=lambda case: case.name
)
@pytest.mark.parametrize("provider", ["bubblewrap", "example", "ssh"])
def test_every_provider_behaves_alike(provider, case, tmp_path, request):
    if reason := case.skip.get("c") or case.skip.get(provider):
        pytest.skip(reason)
    options = request.getfixturevalue("ssh_options") if provider == "ssh" else None
    play("c", case.on(provider, options), tmp_path)


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_operation_has_a_scenario(runner):
    called = {
        operation.wire_name
        for case in SCENARIOS
        if runner not in case.skip
        for step, operation in zip(case.steps, case.operations(), strict=True)
        if operation and "error" not in step
    }
    assert {operation.wire_name for operation in API.operations} - called == set()


def test_a_turn_is_relayed_through_four_languages(tmp_path):
    def take_up(runner):
        return [
            {"kill": runner},
            {"call": "Client.open", "as": "client"},
            {"call": "client.attach", "with": {"id": "${session.id}"}, "as": "session"},
            {"call": "session.turn", "with": {"id": "relay"}, "as": "turn"},
        ]

    # The agent cannot finish until Go, the third host, lets it.
    script = "say one; ask Go on; sh until [ -e go ]\ndo sleep 0.05\ndone; say two"
    waiting = {"status": "waiting", "requests": [{"title": "Go on"}]}
    steps = [
        {"call": "session.prompt", "with": {"text": script, "turn_id": "relay"}},
        *take_up("node"),
        {"call": "turn.result", "with": {"until_waiting": True}, "result": waiting, "as": "asked"},
        {
            "call": "session.answer",
            "with": {"request": "${asked.requests.0.id}", "decision": "allow"},
        },
        *take_up("go"),
        {"call": "client.sandbox", "with": {"id": "${sandbox.id}"}, "as": "sandbox"},
        {"call": "sandbox.exec", "with": {"argv": ["touch", "go"]}},
        {"call": "turn.result", "result": {"status": "completed", "text": "one[yes]two"}},
        {"call": "session.events", "as": "log"},
        *take_up("c"),
        {"call": "session.events", "result": "${log}"},
    ]
    play("python", scenario.Scenario("relay", "session", steps), tmp_path)
