"""Creates, resumes and deletes sessions."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from agents.sandbox import Manifest
from agents.sandbox.errors import WorkspaceStartError
from agents.sandbox.manifest import Environment, StrEnvValue
from agents.sandbox.session import SandboxSession, SandboxSessionState
from agents.sandbox.session.sandbox_client import BaseSandboxClient, BaseSandboxClientOptions
from agents.sandbox.snapshot import SnapshotBase, SnapshotSpec, resolve_snapshot

from .. import AsyncClient, AsyncSandbox, DeniedError, Mount, NotFoundError
from ._errors import translated, unsupported
from ._session import MoorageSandboxSession, MoorageSandboxSessionState


class MoorageSandboxClientOptions(BaseSandboxClientOptions):
    """What one run may choose, in place of what its client was given."""

    type: Literal["moorage"] = "moorage"
    pause_on_exit: bool | None = None
    exposed_ports: tuple[int, ...] | None = None
    public_ports: bool | None = None


class MoorageSandboxClient(BaseSandboxClient[MoorageSandboxClientOptions | None]):
    """Runs a `SandboxAgent` in a sandbox of any provider.

    `create` holds the options of `create_sandbox`, which are never serialized. `pause_on_exit`
    pauses the sandbox when its session ends, in place of destroying it. `exposed_ports` are those
    that `resolve_exposed_port` may open, and `public_ports` makes them public. The default
    `client` needs no closing.
    """

    backend_id = "moorage"
    supports_default_options = True

    def __init__(
        self,
        *,
        create: Mapping[str, Any] | None = None,
        pause_on_exit: bool = False,
        exposed_ports: Sequence[int] = (),
        public_ports: bool = False,
        client: AsyncClient | None = None,
    ) -> None:
        self.client = client or AsyncClient()
        self._create = dict(create or {})
        self._defaults: dict[str, Any] = dict(
            pause_on_exit=pause_on_exit, exposed_ports=exposed_ports, public_ports=public_ports
        )

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: MoorageSandboxClientOptions | None = None,
    ) -> SandboxSession:
        manifest, secrets = _without_secrets(
            self._validate_manifest_for_create(manifest or Manifest())
        )
        session_id = uuid.uuid4()
        state = MoorageSandboxSessionState(
            session_id=session_id,
            snapshot=resolve_snapshot(snapshot, str(session_id)),
            manifest=manifest,
            default_root=manifest.root == Manifest().root,
            **self._defaults | (options.model_dump(exclude_none=True) if options else {}),
        )
        with translated(WorkspaceStartError, path=Path(manifest.root)):
            sandbox = await self._build(state, secrets)
        return self._wrap_session(MoorageSandboxSession(sandbox, state, preserved=False))

    async def _build(
        self, state: MoorageSandboxSessionState, secrets: Mapping[str, str]
    ) -> AsyncSandbox:
        options = dict(self._create)
        options["secrets"] = {**options.get("secrets", {}), **secrets}
        options["mounts"] = [*options.get("mounts", ())] + [
            Mount(host=grant.host_path, path=grant.path, writable=not grant.read_only)
            for grant in state.manifest.extra_path_grants
            if grant.host_path
        ]
        needs = {"pause": state.pause_on_exit, "ports": state.exposed_ports}
        options["needs"] = [*options.get("needs", ()), *filter(needs.get, needs)]
        sandbox = await self.client.create_sandbox(**options)
        try:
            root = await _make_root(sandbox, state)
        except BaseException:
            await sandbox.destroy()
            raise
        state.manifest = state.manifest.model_copy(update={"root": root})
        state.sandbox_id, state.workspace_root_ready = sandbox.id, False
        return sandbox

    async def _wake(self, id: str) -> AsyncSandbox | None:
        with suppress(NotFoundError):
            sandbox = await self.client.sandbox(id)
            status = (await sandbox.describe()).status
            if status in ("paused", "stopped"):
                await sandbox.resume()
            if status != "gone":
                return sandbox
        return None

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        """Wakes the same sandbox, or fills a new one from the snapshot or the manifest."""
        if not isinstance(state, MoorageSandboxSessionState):
            raise TypeError(f"this state is not Moorage's, but of the type {state.type}")
        state.assert_path_grants_rebound()
        with translated(WorkspaceStartError, path=Path(state.manifest.root)):
            kept = await self._wake(state.sandbox_id)
            sandbox = kept or await self._build(state, {})
        return self._wrap_session(MoorageSandboxSession(sandbox, state, preserved=bool(kept)))

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """The SDK calls this at the end of every run, so it honours `pause_on_exit`."""
        await session.shutdown()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, MoorageSandboxSessionState)


def _without_secrets(manifest: Manifest) -> tuple[Manifest, dict[str, str]]:
    """The SDK would serialize even ephemeral variables, so the sandbox keeps those as secrets."""
    secrets = {
        name: entry.value.value
        for name, entry in manifest.environment.normalized().items()
        if entry.ephemeral and isinstance(entry.value, StrEnvValue)
    }
    rest = {name: one for name, one in manifest.environment.value.items() if name not in secrets}
    return manifest.model_copy(update={"environment": Environment(value=rest)}), secrets


async def _make_root(sandbox: AsyncSandbox, state: MoorageSandboxSessionState) -> str:
    if state.default_root:
        return (await sandbox.describe()).workspace
    try:
        await sandbox.mkdir(state.manifest.root)
    except DeniedError as error:
        raise unsupported(f"root: {error.message}") from error
    return state.manifest.root
