"""The host that fleet.py measures: fleet_host.py IMAGE SESSIONS.

It reads the name of a state from each line of its input, brings its sessions to it, and answers.
"""

import asyncio
import sys

import moorage

SCRIPTS = {"waiting": "say ready; hang", "streaming": "count 1000000 200"}


class Fleet:
    def __init__(self, client: moorage.AsyncClient) -> None:
        self.client = client
        self.sessions: list[moorage.AsyncSession] = []
        self.readers: list[asyncio.Task[None]] = []
        self.events = 0

    async def add(self) -> None:
        sandbox = await self.client.create_sandbox(provider="kubernetes", image=sys.argv[1])
        session = await sandbox.create_session(agent_command="/opt/agent")
        await (await session.prompt("say hello")).result()
        self.sessions.append(session)

    async def read(self, session: moorage.AsyncSession) -> None:
        async for _ in session.events(follow=True):
            self.events += 1

    async def enter(self, state: str) -> None:
        if state == "one":
            await self.add()
        elif state == "idle":
            while len(self.sessions) < int(sys.argv[2]):
                await self.add()
        elif state == "watched":
            self.readers = [asyncio.create_task(self.read(each)) for each in self.sessions]
        elif state in SCRIPTS:
            for session in self.sessions:
                await session.cancel()
                await session.prompt(SCRIPTS[state])


async def main() -> None:
    async with moorage.AsyncClient() as client:
        fleet = Fleet(client)
        while state := await asyncio.to_thread(sys.stdin.readline):
            await fleet.enter(state.strip())
            print(fleet.events, flush=True)


asyncio.run(main())
