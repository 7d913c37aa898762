"""The Python adapter. test_openai_agents.py runs this where the SDK is installed."""

import asyncio
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import agent as example
import moorage
import pytest
from agents import Agent, RunConfig, Runner, RunState, function_tool, set_tracing_disabled
from agents.sandbox import Manifest, SandboxAgent, SandboxPathGrant, SandboxRunConfig, errors
from agents.sandbox.entries import Dir, File, LocalDir
from agents.sandbox.manifest import EnvEntry, Environment, StrEnvValue
from agents.sandbox.snapshot import LocalSnapshotSpec
from agents.sandbox.types import Group, Permissions, User
from agents.testing import ScriptedModel, assistant_message, function_call
from moorage.openai_agents import MoorageSandboxClient, MoorageSandboxClientOptions, function_tools
from openai.types.responses import ResponseCustomToolCall
from provider import FolderProvider

set_tracing_disabled(True)
pytestmark = pytest.mark.anyio
SECRET = "hunter2-not-for-disk"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(24)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["bubblewrap", "local"])
def provider(request):
    return request.param


@asynccontextmanager
async def started(manifest=None, **options):
    async with await MoorageSandboxClient(**options).create(manifest=manifest) as session:
        yield session


@pytest.fixture
async def on_folders():
    """The options for a provider that can only run commands."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        async with moorage.AsyncClient(store="memory:") as client:
            await client.register_provider("folders", FolderProvider(Path(folder)))
            yield {"client": client, "create": {"provider": "folders"}}


def call(name, **arguments):
    return [function_call(name, arguments, call_id=os.urandom(4).hex())]


def shell(command):
    return call("exec_command", cmd=command, yield_time_ms=30_000)


def patch(text):
    text = f"*** Begin Patch\n{text}\n*** End Patch\n"
    return [
        ResponseCustomToolCall(
            type="custom_tool_call", name="apply_patch", call_id=os.urandom(4).hex(), input=text
        )
    ]


def outputs(result):
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


def scripted(*steps):
    return ScriptedModel([*steps, [assistant_message("done")]])


def reply_to_program(request):
    number = re.search(r"session ID (\d+)", str(request.input))[1]
    return call("write_stdin", session_id=int(number), chars="Ada\n", yield_time_ms=30_000)


@function_tool(needs_approval=True)
def deploy() -> str:
    return "deployed"


def coder(model):
    secret = EnvEntry(value=StrEnvValue(value=SECRET), ephemeral=True)
    manifest = Manifest(
        entries={"a.txt": File(content=b"one\n")},
        environment=Environment(value={"PLAIN": "plain", "TOKEN": secret}),
    )
    return SandboxAgent(name="Coder", model=model, default_manifest=manifest, tools=[deploy])


def run_config(provider):
    create = {"provider": provider, "secrets": {"KEY": SECRET + "2"}}
    client = MoorageSandboxClient(create=create, pause_on_exit=True)
    return RunConfig(sandbox=SandboxRunConfig(client=client))


async def resume(provider, saved):
    agent = coder(scripted(shell("cat a.txt name ~/kept; echo $PLAIN ${#TOKEN} ${#KEY} $TOKEN")))
    state = await RunState.from_string(agent, saved)
    state.approve(*state.get_interruptions())
    print(outputs(await Runner.run(agent, state, run_config=run_config(provider)))[-1])


async def test_an_agent_edits_converses_and_resumes_in_a_new_process(provider):
    program = "test -t 0 && read name && echo Hello $name | tee name; echo kept >~/kept"
    model = scripted(
        patch("*** Update File: a.txt\n@@\n-one\n+two"),
        call("exec_command", cmd=program, tty=True, yield_time_ms=250),
        {"responder": reply_to_program},
        call("deploy"),
    )
    config = run_config(provider)
    result = await Runner.run(coder(model), "Go.", run_config=config)
    saved = result.to_state().to_string()
    client = config.sandbox.client.client
    [info] = [one async for one in client.sandboxes()]
    sandbox = await client.sandbox(info.id)
    try:
        assert re.search("exited with code 0.*Hello Ada", outputs(result)[2], re.DOTALL)
        assert SECRET not in saved
        assert (await sandbox.describe()).status == "paused"
        argv = [sys.executable, __file__, provider]
        said = subprocess.check_output(argv, input=saved, text=True)
        assert "two\nHello Ada\nkept\nplain 20 21 [secret]\n" in said
    finally:
        await sandbox.destroy()


@pytest.mark.parametrize("snapshot, content", [(False, b"first"), (True, b"second")])
async def test_a_sandbox_that_is_gone_is_made_again(provider, snapshot, content, tmp_path):
    client = MoorageSandboxClient(create={"provider": provider})
    manifest = Manifest(entries={"a": File(content=b"first")})
    spec = LocalSnapshotSpec(base_path=tmp_path) if snapshot else None
    async with await client.create(manifest=manifest, snapshot=spec) as session:
        await session.write(Path("a"), io.BytesIO(b"second"))
    saved = json.dumps(client.serialize_session_state(session.state))
    async with await client.resume(client.deserialize_session_state(json.loads(saved))) as again:
        assert again.state.sandbox_id != session.state.sandbox_id
        assert (await again.exec("cat a")).stdout == content


async def test_commands_yield_and_their_output_is_bounded():
    async with started() as session:
        flood = await session.pty_exec_start("seq 200000", yield_time_s=30, max_output_tokens=10)
        assert re.fullmatch(rb"1\n.*bytes left out.*\n200000\n", flood.output, re.DOTALL)
        assert len(flood.output) < 100 < flood.original_token_count

        waiting = await session.pty_exec_start("sleep 600", yield_time_s=0)
        with pytest.raises(RuntimeError, match="stdin is not available"):
            await session.pty_write_stdin(session_id=waiting.process_id, chars="x")
        await session.pty_terminate_all()
        with pytest.raises(errors.PtySessionNotFoundError):
            await session.pty_write_stdin(session_id=waiting.process_id, chars="x")
        with pytest.raises(errors.ExecTimeoutError):
            await session.exec("sleep 600", timeout=0.1)


async def test_paths_stay_in_the_workspace_and_its_grants(tmp_path):
    (tmp_path / "fact").write_text("granted")
    tmp_path.chmod(0o755)
    grant = SandboxPathGrant(path="/data", host_path=str(tmp_path), read_only=True)
    async with started(Manifest(extra_path_grants=(grant,))) as session:
        await session.exec("echo x >/tmp/x; ln -s /tmp out; ln -s /tmp/new broken; ln -s /data in")
        assert (await session.read(Path("in/fact"))).read() == b"granted"
        for path in ("../tmp/x", "/tmp/x", "out/x"):
            with pytest.raises(errors.InvalidManifestPathError):
                await session.read(Path(path))
        for path in ("broken", "out/a/b", "in/fact"):
            with pytest.raises(errors.InvalidManifestPathError):
                await session.write(Path(path), io.BytesIO(b"x"))
        with pytest.raises(errors.WorkspaceReadNotFoundError):
            await session.read(Path("missing"))
        await session.rm("out")
        assert (await session.exec("ls /tmp .")).stdout == b".:\nbroken\nin\n\n/tmp:\nx\n"


async def test_a_manifest_is_applied_and_an_image_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("art").mkdir()
    Path("art/a.png").write_bytes(PNG)
    private = File(content=b"", permissions=Permissions(owner=6))
    entries = {"art": LocalDir(src=Path("art")), "d": Dir(children={"key": private})}
    model = scripted(call("view_image", path="art/a.png"), shell("stat -c %a $PWD/d/key; pwd"))
    manifest = Manifest(root="/tmp/app", entries=entries)
    agent = SandboxAgent(name="Viewer", model=model, default_manifest=manifest)
    config = RunConfig(sandbox=SandboxRunConfig(client=MoorageSandboxClient()))
    image, listing = outputs(await Runner.run(agent, "Look.", run_config=config))
    assert image.image_url.startswith("data:image/png;base64,iVBORw0KGgo")
    assert listing.endswith("600\n/tmp/app\n")


@pytest.mark.skipif("OWN_ACCOUNTS" not in os.environ, reason="adding accounts takes root")
async def test_users_groups_and_run_as(on_folders):
    team = Group(name="team", users=[User(name="ada")])
    shared = Dir(group=team, permissions=Permissions(owner=7, group=7, directory=True))
    manifest = Manifest(
        users=[User(name="bob")],
        groups=[team],
        entries={"shared": shared},
        environment=Environment(value={"PLAIN": "plain"}),
    )
    model = scripted(
        patch("*** Add File: shared/a\n+text"),
        shell("id -Gn; stat -c %U shared/a; echo $PLAIN $USER ${HOME##*/}"),
    )
    async with started(manifest, **on_folders) as session:
        agent = SandboxAgent(name="Ada", model=model, run_as="ada")
        config = RunConfig(sandbox=SandboxRunConfig(session=session))
        said = outputs(await Runner.run(agent, "Go.", run_config=config))
        assert said[1].endswith("ada team\nada\nplain ada ada\n")
        with pytest.raises(errors.WorkspaceArchiveReadError, match="Permission denied"):
            await session.read(Path("shared/a"), user="bob")


async def test_a_port_may_be_public_and_has_its_providers_headers(monkeypatch):
    expose = moorage.AsyncSandbox.expose

    async def expose_with_token(self, port, **options):
        exposed = await expose(self, port, **options)
        assert exposed.is_public
        return SimpleNamespace(url=exposed.url, headers={"token": "hush"})

    monkeypatch.setattr(moorage.AsyncSandbox, "expose", expose_with_token)
    async with started(exposed_ports=[8000], public_ports=True) as session:
        assert (await session.resolve_exposed_port(8000)).headers == {"token": "hush"}


async def test_an_exposed_port_reaches_a_server():
    client = MoorageSandboxClient()
    options = MoorageSandboxClientOptions(exposed_ports=(8000,))
    async with await client.create(options=options) as session:
        serve = "echo hi >a; exec /usr/bin/python3 -um http.server -b 127.0.0.1 8000"
        await session.pty_exec_start(f"{{ {serve}; }} >log", yield_time_s=0)
        await session.exec("until grep -q Serving log; do sleep 0.1; done", timeout=120)
        url = (await session.resolve_exposed_port(8000)).url_for("http")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(url + "a").read() == b"hi\n"
        with pytest.raises(errors.ExposedPortUnavailableError):
            await session.resolve_exposed_port(8001)


def archive_of(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE if target else tarfile.REGTYPE, target
            archive.addfile(member)
    return io.BytesIO(data.getvalue())


async def test_a_workspace_moves_to_another_provider():
    manifest = Manifest(entries={"token": File(content=b"x", ephemeral=True)})
    async with started(manifest) as session:
        await session.exec("mkdir d; echo echo ran >d/token; chmod 750 d/token; ln -s d/token l")
        archive = await session.persist_workspace()
    async with started(create={"provider": "local"}) as session:
        for bad in ([("a", ""), ("../b", "")], [("a", ".."), ("a/b", "")]):
            with pytest.raises(errors.WorkspaceArchiveWriteError):
                await session.hydrate_workspace(archive_of(*bad))
        await session.hydrate_workspace(archive)
        assert (await session.exec("ls; ./l; stat -Lc %a l")).stdout == b"d\nl\nran\n750\n"


async def test_what_a_provider_cannot_do_is_the_sdks_error(on_folders):
    with_user = Manifest(users=[User(name="no-such-user")])
    for words, manifest, options in [
        ("pause: the provider", None, {**on_folders, "pause_on_exit": True}),
        ("ports: the provider", None, {**on_folders, "exposed_ports": [80]}),
        ("image", None, {"create": {"provider": "local", "image": "debian"}}),
        ("root: ", Manifest(root="/usr/app"), {}),
        ("neither root nor", with_user, {}),
        ("the host's", with_user, {"create": {"provider": "local"}}),
    ]:
        with pytest.raises(errors.ConfigurationError, match=words) as caught:
            async with started(manifest, **options):
                pass
        assert caught.value.context["reason"] == "unsupported"
    assert [one async for one in on_folders["client"].sandboxes()] == []


async def test_function_tools():
    async with moorage.AsyncClient() as client:
        sandbox = await client.create_sandbox()
        model = scripted(
            call("write_file", path="a", content="text"),
            call("run_command", command="cp a b"),
            call("list_files"),
            call("read_file", path="b"),
            call("read_file", path="missing"),
        )
        try:
            agent = Agent(name="Plain", model=model, tools=await function_tools(sandbox))
            *_, listing, text, missing = outputs(await Runner.run(agent, "Go."))
        finally:
            await sandbox.destroy()
    assert re.search(r"^a\b.*^b\b", listing, re.DOTALL | re.MULTILINE)
    assert "text" in text and "No such file" in missing


async def test_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").write_text("copied in")
    model = scripted(shell("cat notes"))
    assert await example.work("Read the notes.", model) == "done"
    assert "copied in" in str(model.calls[-1].input)


if __name__ == "__main__":
    asyncio.run(resume(sys.argv[1], sys.stdin.read()))
