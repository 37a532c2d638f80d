"""delay.py DEVICE SECONDS: sends each IPv4 packet of a TUN device back that much later, with its addresses swapped.

Every address behind the device is then this machine, a round trip away, and TCP's own acknowledgements are late too.
"""

import asyncio
import fcntl
import os
import struct
import sys

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def reflect(device: int, delay: float) -> None:
    packet = os.read(device, 1 << 16)
    if packet[0] >> 4 == 4:
        swapped = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
        asyncio.get_running_loop().call_later(delay, os.write, device, swapped)


async def main(name: str, delay: float) -> None:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    asyncio.get_running_loop().add_reader(device, reflect, device, delay)
    await asyncio.Future()


asyncio.run(main(sys.argv[1], float(sys.argv[2])))
