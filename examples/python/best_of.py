"""Has eight agents try one job on the project in the current folder, and applies the best try.

Usage: python best_of.py JOB PROMPT TEST [--setup SHELL_TEXT] [--allow-host HOST] [--agent NAME]

Kill it at any point and run the same line again: it repeats nothing that was finished.
"""

import argparse
import asyncio
import hashlib
import sys

import moorage

TRIES, DAY = 8, 24 * 3600


async def attempt(prepared: moorage.AsyncSandbox, name: str, agent: str) -> moorage.AsyncSandbox:
    fork = await prepared.fork(key=name)
    session = await fork.create_session(id=name, agent=agent, permissions="allow")
    turn = await session.prompt(options.prompt, turn_id="work", timeout=1800)
    if error := (await turn.result()).error:
        raise error
    return fork


async def passes(work: moorage.AsyncSandbox, name: str) -> bool:
    """The tests run in a fork of their own, so that what they write is no part of the work."""
    digest = hashlib.sha256(options.test.encode()).hexdigest()[:8]  # another TEST starts afresh
    fork = await work.fork(key=f"{name}-{digest}-tests")
    tests = await fork.spawn(["timeout", "1800", "sh", "-c", options.test], id="tests")
    return (await tests.wait()).exit_code == 0


async def compete(prepared: moorage.AsyncSandbox, name: str, agent: str) -> None:
    try:
        work = await attempt(prepared, name, agent)
        passed = await passes(work, name)
        files = (await work.diff(stat=True)).files
    except moorage.Error as error:
        print(f"{name} ({agent}) did not finish: {error}")
        return
    print(f"{name} ({agent}) {'passes' if passed else 'fails'} the tests")
    if passed:
        lines_changed[name] = sum(file.added_lines + file.deleted_lines for file in files)


async def main() -> None:
    async with moorage.AsyncClient() as client:
        prepared = await client.create_sandbox(
            key=options.job, copy=".", setup=options.setup, allow_hosts=options.allow_host, ttl=DAY
        )
        tries = {f"{options.job}-{n + 1}": agents[n % len(agents)] for n in range(TRIES)}
        await asyncio.gather(*(compete(prepared, name, agent) for name, agent in tries.items()))
        if not lines_changed:
            sys.exit("No try passes the tests.")
        best = min(sorted(lines_changed), key=lambda name: lines_changed[name])
        if (await (await client.sandbox(best)).apply_changes()).files:
            print(f"Applied {best}, the smallest change that passes.")
        else:
            print(f"Changed no file: {best}, the best try, was applied before or needs no change.")


parser = argparse.ArgumentParser()
parser.add_argument("job")
parser.add_argument("prompt")
parser.add_argument("test")
parser.add_argument("--setup", action="append", help="a command that installs the dependencies")
parser.add_argument("--allow-host", action="append", help="a host that they are fetched from")
parser.add_argument("--agent", action="append", help="one of the agents that take turns")
options = parser.parse_args()
agents = options.agent or ["claude", "codex", "gemini", "opencode"]
lines_changed: dict[str, int] = {}  # by each try that passes
asyncio.run(main())
