"""A sandbox as the SDK's session. Its commands are kept in the sandbox, so any host can resume."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from agents.sandbox import errors
from agents.sandbox.materialization import MaterializationResult
from agents.sandbox.session import SandboxSessionState, pty_types
from agents.sandbox.types import ExecResult, ExposedPortEndpoint, User

from .. import AsyncProcess, AsyncSandbox, ClosedError, Group, NotFoundError, TerminalSize
from ._errors import translated
from ._files import SessionFiles, name_of

PROCESS_PREFIX = "openai-agents-"
BYTES_PER_TOKEN = 4
MOST_TOKENS = 1 << 22


class MoorageSandboxSessionState(SandboxSessionState):
    type: Literal["moorage"] = "moorage"
    sandbox_id: str = ""
    default_root: bool = False  # the manifest's root is the sandbox's workspace, wherever that is
    pause_on_exit: bool = False
    public_ports: bool = False


@dataclass(frozen=True)
class MoorageEndpoint(ExposedPortEndpoint):
    """With what a request must send to a private port of a hosted provider."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


class MoorageSandboxSession(SessionFiles):
    state: MoorageSandboxSessionState

    def __init__(
        self, sandbox: AsyncSandbox, state: MoorageSandboxSessionState, *, preserved: bool
    ) -> None:
        self.sandbox = sandbox
        self.state = state
        self._set_start_state_preserved(preserved)

    async def exec(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
    ) -> ExecResult:
        argv = self._prepare_exec_command(*command, shell=shell, user=None)  # or it adds `sudo`
        return await self._exec_internal(*argv, timeout=timeout, user=name_of(user))

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None, user: str | None = None
    ) -> ExecResult:
        manifest = self.state.manifest
        env = await manifest.environment.resolve()
        with translated(errors.ExecTransportError, command=command):
            done = await self.sandbox.exec(
                command, cwd=manifest.root, env=env, timeout=timeout, user=user
            )
        if done.timed_out:
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, exit_code=done.exit_code)

    def supports_pty(self) -> bool:
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        number = 1_000 + secrets.randbelow(999_999_000)
        with translated(errors.ExecTransportError, command=command):
            await self._end_oldest(kept=pty_types.PTY_PROCESSES_MAX - 1)
            process = await self.sandbox.spawn(
                self._prepare_exec_command(*command, shell=shell, user=None),
                id=f"{PROCESS_PREFIX}{number}",
                cwd=self.state.manifest.root,
                env=await self.state.manifest.environment.resolve(),
                terminal=TerminalSize(columns=80, rows=24) if tty else None,
                user=name_of(user),
                deadline=timeout,
            )
            asked = 10_000 if yield_time_s is None else int(yield_time_s * 1000)
            wait = pty_types.clamp_pty_yield_time_ms(asked)
            return await _report(process, number, wait, max_output_tokens)

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        wait = pty_types.resolve_pty_write_yield_time_ms(
            yield_time_ms=int((yield_time_s or 0) * 1000), input_empty=not chars
        )
        with translated(errors.ExecTransportError, command=["write_stdin"]):
            try:
                process = await self.sandbox.process(f"{PROCESS_PREFIX}{session_id}")
            except NotFoundError as error:
                raise errors.PtySessionNotFoundError(session_id=session_id) from error
            if chars:
                await _type_into(process, chars)
            return await _report(process, session_id, wait, max_output_tokens)

    async def _end_oldest(self, kept: int) -> None:
        own = [one async for one in self.sandbox.processes() if one.id.startswith(PROCESS_PREFIX)]
        own.sort(key=lambda one: one.started.timestamp() if one.started else 0, reverse=True)
        for one in own[kept:]:
            with suppress(NotFoundError):
                await (await self.sandbox.process(one.id)).remove()

    async def pty_terminate_all(self) -> None:
        if await self.running():
            await self._end_oldest(kept=0)

    async def provision_manifest_accounts(self) -> None:
        manifest = self.state.manifest
        groups = [Group(name=g.name, members=[u.name for u in g.users]) for g in manifest.groups]
        with translated(errors.WorkspaceStartError, path=Path(manifest.root)):
            await self.sandbox.add_accounts(users=[u.name for u in manifest.users], groups=groups)

    async def _apply_manifest(
        self, *, only_ephemeral: bool = False, provision_accounts: bool = True
    ) -> MaterializationResult:
        if provision_accounts and not only_ephemeral:
            await self.provision_manifest_accounts()
        return await super()._apply_manifest(
            only_ephemeral=only_ephemeral, provision_accounts=False
        )

    async def _resolve_exposed_port(self, port: int) -> ExposedPortEndpoint:
        about = {"exposed_ports": self.state.exposed_ports, "reason": "backend_unavailable"}
        with translated(errors.ExposedPortUnavailableError, port=port, **about):
            exposed = await self.sandbox.expose(port, is_public=self.state.public_ports)
        url = urlsplit(exposed.url)
        tls = url.scheme == "https"
        outer = url.port or (443 if tls else 80)
        return MoorageEndpoint(url.hostname or "", outer, tls, url.query, dict(exposed.headers))

    # A sandbox that has lived on is never older than its snapshot, so nothing need be compared.
    def _should_compute_snapshot_fingerprint_on_persist(self) -> bool:
        return False

    async def _can_skip_snapshot_restore_on_resume(self, *, is_running: bool) -> bool:
        return True

    async def running(self) -> bool:
        with suppress(NotFoundError):
            return (await self.sandbox.describe()).status == "running"
        return False

    async def _after_start_failed(self) -> None:
        if not self._workspace_state_preserved_on_start():
            await self.sandbox.destroy()

    async def _shutdown_backend(self) -> None:
        with translated(errors.WorkspaceStopError, path=Path(self.state.manifest.root)):
            with suppress(NotFoundError):
                await (self.sandbox.pause if self.state.pause_on_exit else self.sandbox.destroy)()


async def _type_into(process: AsyncProcess, chars: str) -> None:
    try:
        await process.write(chars.encode())
    except ClosedError as error:
        # If it has ended, its last output and its exit code say more.
        if (await process.describe()).status == "running":
            # The SDK's tool knows this error by its words.
            raise RuntimeError("stdin is not available for this process") from error


async def _report(
    process: AsyncProcess, number: int, wait_ms: int, tokens: int | None
) -> pty_types.PtyExecUpdate:
    limit = min(tokens or 0, MOST_TOKENS) * BYTES_PER_TOKEN
    update = await process.poll(wait=wait_ms / 1000, limit=limit)
    output, running = update.text.encode(), update.status == "running"
    if not running:
        await process.remove()
    all_tokens = (len(output) + update.omitted) // BYTES_PER_TOKEN
    return pty_types.PtyExecUpdate(
        process_id=number if running else None,
        output=output,
        exit_code=None if running else update.exit_code,
        original_token_count=all_tokens if update.omitted else None,
    )
