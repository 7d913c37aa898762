"""A host of many sessions in pods: chaos_host.py IMAGE SESSIONS LAST_TURN SCRIPT.

It takes every session through its numbered turns, from wherever that has got to, and prints each
event, result and error as a line of JSON. Like any server, it repeats a call whose error says that
a repeat may help.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from functools import partial

import moorage

SETUP = "echo begun >>setup; echo ended >>setup"


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


async def converse(client: moorage.AsyncClient, name: str) -> None:
    image, _, last, script = sys.argv[1:]
    sandbox = await client.create_sandbox(
        provider="kubernetes", image=image, key=name, setup=[SETUP]
    )
    session = await sandbox.create_session(
        id=name, agent_command="/opt/agent --log received", permissions="allow", start_timeout=600
    )
    for number in range(int((await session.describe()).turn or 1), int(last) + 1):
        turn = await session.prompt(script, turn_id=str(number))
        async for event in turn:
            report(session=name, seq=event.seq, message=event.message)
        result = await turn.result()
        report(session=name, turn=number, status=result.status, text=result.text)


async def persist(name: str | None, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await work()
        except moorage.Error as error:
            report(session=name, error=str(error), retryable=error.retryable)
            await asyncio.sleep(1)


async def serve() -> None:
    async with moorage.AsyncClient() as client:
        names = [f"s{i}" for i in range(int(sys.argv[2]))]
        await asyncio.gather(*(persist(name, partial(converse, client, name)) for name in names))


asyncio.run(persist(None, serve))
