"""Takes the official Python client through the server, and prints what it was given."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def server(place, token):
    if token is None:
        return StdioServerParameters(command=place, args=["serve"])
    return streamable_http_client(place, http_client=httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}))


async def tour(mode, place, token=None):
    async with Client(server(place, token), mode=mode) as client:
        found = await client.call_tool("find_skill", {"request": "merge these PDF files"})
        top, tie = found.structured_content["data"]["matches"][0], found.structured_content["correlation_id"]
        results = [
            found,
            await client.call_tool("load_skill", {"name": top["name"], "correlation_id": tie}),
            await client.call_tool("load_skill", {"name": top["name"], "file": "scripts/merge.sh"}),
            await client.call_tool("find_skill", {"request": "zebra"}),
            await client.call_tool("load_skill", {"name": "nonesuch"}),
        ]
        resources = (await client.list_resources()).resources
        return {
            "version": client.protocol_version,
            "tools": [tool.name for tool in (await client.list_tools()).tools],
            "envelopes": [result.structured_content for result in results],
            "texts": [result.content[0].text for result in results],
            "skills": [(await client.read_resource(resource.uri)).contents[0].text for resource in resources],
        }


json.dump(asyncio.run(tour(*sys.argv[1:])), sys.stdout)
