"""The half of a session that works on files, inside the manifest's root and its grants."""

import io
from pathlib import Path

from agents.sandbox import errors
from agents.sandbox.session.base_sandbox_session import BaseSandboxSession
from agents.sandbox.types import User

from .. import AsyncSandbox, DeniedError, NotFoundError
from ._errors import translated


def name_of(user: str | User | None) -> str | None:
    return user.name if isinstance(user, User) else user


def content_of(data: io.IOBase) -> bytes:
    content: str | bytes = data.read()
    return content.encode() if isinstance(content, str) else content


class SessionFiles(BaseSandboxSession):
    sandbox: AsyncSandbox

    async def _resolve(self, path: Path | str, write: bool, keep_link: bool = False) -> str:
        grants = self.state.manifest.extra_path_grants
        with translated(errors.WorkspaceArchiveReadError, path=Path(path)):
            try:
                resolved = await self.sandbox.resolve_path(
                    self.normalize_path(path, for_write=write),
                    writable=[
                        self.state.manifest.root,
                        *(g.path for g in grants if not g.read_only),
                    ],
                    read_only=[grant.path for grant in grants if grant.read_only],
                    write=write,
                    keep_link=keep_link,
                )
            except DeniedError as error:
                raise errors.InvalidManifestPathError(
                    rel=path, reason="escape_root", cause=error
                ) from error
        return resolved.path

    async def _validate_path_access(self, path: Path | str, *, for_write: bool = False) -> Path:
        await self._resolve(path, for_write)
        return self.normalize_path(path, for_write=for_write)

    async def _read(self, path: Path, user: str | None = None, limit: int = 0) -> bytes:
        resolved = await self._resolve(path, write=False)
        with translated(errors.WorkspaceArchiveReadError, path=path):
            try:
                return (await self.sandbox.read_file(resolved, user=user, limit=limit)).data
            except NotFoundError as error:
                if not error.errno:  # the sandbox itself has gone
                    raise
                raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        return io.BytesIO(await self._read(path, name_of(user)))

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        return await self._read(path, limit=max_bytes)

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        await self._write_new_file(path, data, user=user)

    async def _write_new_file(
        self,
        path: Path,
        data: io.IOBase,
        *,
        user: str | User | None = None,
        owner_only: bool = False,
    ) -> None:
        resolved = await self._resolve(path, write=True)
        mode = 0o600 if owner_only else None
        with translated(errors.WorkspaceArchiveWriteError, path=path):
            await self.sandbox.write_file(resolved, content_of(data), user=name_of(user), mode=mode)

    async def rm(
        self, path: Path | str, *, recursive: bool = False, user: str | User | None = None
    ) -> None:
        """Removes a link wherever it leads, which the SDK's own check would refuse."""
        if recursive and any(grant.read_only for grant in self.state.manifest.extra_path_grants):
            return await super().rm(path, recursive=True, user=user)  # it may hold such a grant
        resolved = await self._resolve(path, write=True, keep_link=True)
        with translated(errors.WorkspaceArchiveWriteError, path=Path(path)):
            if not recursive or await self.sandbox.exists(resolved):
                await self.sandbox.remove_file(resolved, recursive=recursive, user=name_of(user))

    async def persist_workspace(self) -> io.IOBase:
        root = self._workspace_root_path()
        exclude = list(self._persist_workspace_skip_relpaths())
        with translated(errors.WorkspaceArchiveReadError, path=root):
            return io.BytesIO((await self.sandbox.pack(path=root, exclude=exclude)).data)

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        root, limits, archive = self._workspace_root_path(), self._archive_limits, content_of(data)
        if limits and limits.max_input_bytes and len(archive) > limits.max_input_bytes:
            message = "the archive is larger than max_input_bytes"
            raise errors.WorkspaceArchiveWriteError(path=root, message=message)
        with translated(errors.WorkspaceArchiveWriteError, path=root):
            await self.sandbox.unpack(
                archive,
                path=root,
                max_entries=limits.max_members if limits else None,
                max_size=limits.max_extracted_bytes if limits else None,
            )
