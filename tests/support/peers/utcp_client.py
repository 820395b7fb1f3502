"""Calls tools with the official UTCP client, and prints their results by name.

The one argument is JSON: `manual` (a call template), `variables` and `calls` (arguments by tool).
"""

import asyncio
import json
import sys
from typing import Any

from utcp.utcp_client import UtcpClient


async def call_all(plan: dict[str, Any]) -> dict[str, Any]:
    manual = plan["manual"]
    client = await UtcpClient.create(
        config={"manual_call_templates": [manual], "variables": plan["variables"]}
    )
    return {
        name: await client.call_tool(f"{manual['name']}.{name}", args)
        for name, args in plan["calls"].items()
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(call_all(json.loads(sys.argv[1])))))
