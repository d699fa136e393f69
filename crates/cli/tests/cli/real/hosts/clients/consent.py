"""Has the official Python client run a script once for each answer, and prints what came of each."""

import asyncio
import json
import sys
import urllib.request

from mcp import Client, StdioServerParameters, types


async def main(binary, mode, way, *answers):
    seen = []

    async def reply(_context, params):
        answer = answers[len(seen)]
        seen.append({"mode": params.mode, "message": params.message})
        if answer in ("decline", "cancel"):
            return types.ElicitResult(action=answer)
        if params.mode == "form":
            return types.ElicitResult(action="accept", content={"allow": answer})
        # This stands for the person and their browser.
        seen[-1]["page"] = urllib.request.urlopen(params.url).read().decode()
        urllib.request.urlopen(f"{params.url}?{answer}", b"")
        return types.ElicitResult(action="accept")

    ways = types.ElicitationCapability.model_validate({way: {}})
    server = StdioServerParameters(command=binary, args=["serve"])
    async with Client(server, mode=mode, elicitation_callback=reply, elicitation_capabilities=ways) as client:
        arguments = {"name": "a", "script": "go.sh", "args": ["<b>"]}
        results = [await client.call_tool("run_skill_script", arguments) for _ in range(len(answers) + 1)]
    return {"seen": seen, "envelopes": [result.structured_content for result in results]}


json.dump(asyncio.run(main(*sys.argv[1:])), sys.stdout)
