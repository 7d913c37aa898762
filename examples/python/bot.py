"""Has agents do one job in several repositories at once, and leaves a patch for each.

Usage: python bot.py JOB PROMPT REPOSITORY... [--agent-command SHELL_TEXT]

Kill it at any point and run the same line again. It skips the repositories that have their patch,
and joins the turns that went on without it. A turn that failed stays failed: give another JOB.
"""

import argparse
import asyncio
import sys
from pathlib import Path

import moorage


async def work(client: moorage.AsyncClient, name: str, repository: Path) -> bytes:
    sandbox = await client.create_sandbox(copy=repository, key=name, labels={"bot": name})
    session = await sandbox.create_session(
        id=name, agent_command=options.agent_command, permissions="allow"
    )
    turn = await session.prompt(options.prompt, turn_id="work", timeout=1800)
    print(f"{name}: working", flush=True)
    if error := (await turn.result()).error:
        raise error
    return (await sandbox.diff()).patch


async def tidy(client: moorage.AsyncClient, name: str) -> None:
    """Looks for what is left, since the run that saved the patch may have died halfway through."""
    async for sandbox in client.sandboxes(labels={"bot": name}):
        async for session in client.sessions(sandbox=sandbox.id):
            await (await client.attach(session.id)).delete()
        await (await client.sandbox(sandbox.id)).destroy()


async def mend(client: moorage.AsyncClient, repository: Path) -> bool:
    name = f"{options.job}-{repository.name}"
    patch, draft = Path(f"{name}.patch"), Path(f"{name}.draft")
    try:
        if not patch.exists():
            draft.write_bytes(await work(client, name, repository))
            draft.rename(patch)
        await tidy(client, name)
    except moorage.Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        return False
    print(f"{name}: see {patch}", flush=True)
    return True


async def main() -> bool:
    async with moorage.AsyncClient() as client:
        return all(await asyncio.gather(*(mend(client, each) for each in options.repository)))


parser = argparse.ArgumentParser()
parser.add_argument("job")
parser.add_argument("prompt")
parser.add_argument("repository", nargs="+", type=lambda path: Path(path).resolve())
parser.add_argument("--agent-command", help="an ACP agent, in place of Claude Code")
options = parser.parse_args()
if len({each.name for each in options.repository}) < len(options.repository):
    parser.error("two of the repositories have the same name")
sys.exit(0 if asyncio.run(main()) else 1)
