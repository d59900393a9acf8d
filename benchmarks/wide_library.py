"""A user of the library, for the wide benchmark: a line of JSON in is a call, and one comes out."""

import asyncio
import json
import sys

from tarloop import Toolbox


async def main() -> None:
    async with Toolbox(sys.argv[1], approve=True) as box:
        calls = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(calls)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        async for line in calls:
            result = await box.call(*json.loads(line))
            print(json.dumps([result.status, result.text]), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
