"""delay.py DEVICE SECONDS reflect|forward: sends each IPv4 packet of a TUN device back that much later.

`reflect` swaps its addresses, so that every address behind the device is this machine. TCP's own acknowledgements are late too.
"""

import asyncio
import fcntl
import os
import struct
import sys

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def send_back(device: int, delay: float, reflects: bool) -> None:
    packet = os.read(device, 1 << 16)
    if packet[0] >> 4 == 4:
        if reflects:
            packet = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
        asyncio.get_running_loop().call_later(delay, os.write, device, packet)


async def main(name: str, delay: float, reflects: bool) -> None:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    asyncio.get_running_loop().add_reader(device, send_back, device, delay, reflects)
    await asyncio.Future()


asyncio.run(main(sys.argv[1], float(sys.argv[2]), sys.argv[3] == "reflect"))
