"""Runs an agent of the OpenAI Agents SDK on a copy of this folder. Usage: agent.py PROMPT"""

import asyncio
import sys

from agents import Model, RunConfig, Runner
from agents.sandbox import SandboxAgent, SandboxRunConfig
from moorage.openai_agents import MoorageSandboxClient


async def work(prompt: str, model: Model | None = None) -> str:
    agent = SandboxAgent(name="Coder", model=model)
    client = MoorageSandboxClient(create={"copy": "."})
    config = RunConfig(sandbox=SandboxRunConfig(client=client))
    result = await Runner.run(agent, prompt, run_config=config)
    return str(result.final_output)


if __name__ == "__main__":
    print(asyncio.run(work(sys.argv[1])))
