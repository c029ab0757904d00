"""The paper's GPS-Walking (Bornholt, figure 5), on whatever USB receiver is plugged in."""

import trio

import streamuncertain as su


async def main() -> None:
    async with su.watch({"sources": {"gps": {"driver": "nmea"}}}) as run:
        while True:
            speed = (await run.next("gps")).speed  # An Uncertain, in m/s. 4 mph is 1.8 m/s.
            if speed > 1.8:
                print("Good job!")
            elif (speed < 1.8).pr(0.9):  # Admonish only on strong evidence.
                print("Speed up!")


trio.run(main)
