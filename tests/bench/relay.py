"""relay.py PORT TO_PORT SECONDS: passes loopback connections on, with each direction that much late."""

import asyncio
import sys

PORT, TO_PORT, DELAY = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    try:
        while data := await source.read(1 << 16):
            loop.call_later(DELAY, sink.write, data)
    except ConnectionError:
        pass
    loop.call_later(DELAY, sink.close)


async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    answers, requests = await asyncio.open_connection("127.0.0.1", TO_PORT)
    await asyncio.gather(carry(reader, requests), carry(answers, writer))


async def main() -> None:
    server = await asyncio.start_server(connect, "0.0.0.0", PORT)
    await server.serve_forever()


asyncio.run(main())
