"""Joins orders with their payments, and sums each region's in each minute."""

from datetime import datetime, timedelta

import gale
from gale.connectors import Format, kafka, mysql


class Join(gale.Bolt):
    """Keeps the half of a sale that comes first, until the other has come."""

    waiting = gale.State[tuple[datetime, str, int]]()

    def execute(self, tup: gale.Tuple, out: gale.Collector) -> None:
        half = tup["at"], tup["region"] or "", tup["cents"] or 0
        other = self.waiting.pop(tup.key, None)
        if other is None:
            self.waiting[tup.key] = half
        else:
            out.emit(
                half[1] + other[1], half[2] + other[2], time=max(half[0], other[0])
            )


def emit(window: gale.Window, cents: int, out: gale.Collector) -> None:
    out.emit(int(window.start.timestamp()), window.key, window.count, cents)


def read(topic: str) -> gale.Stream:
    spout = kafka.Spout(
        brokers=["127.0.0.1:9092"],
        topics=[topic],
        group="revenue",
        format=Format(type="json", fields=["at timestamp", "region", "cents"]),
        fields=["key"],
        time_path="$.at",
    )
    return t.spout(topic, spout, watermarks=timedelta(seconds=5), parallelism=2)


t = gale.Topology()
halves = read("orders").fields("key"), read("payments").fields("key")
sales = t.bolt("join", Join(), *halves, emits=["region", "cents"], parallelism=2)
minutes = gale.Windowed(
    gale.EventTime.tumbling(timedelta(minutes=1)),
    add=lambda cents, sale: cents + sale["cents"],
    emit=emit,
)
columns = ["minute", "region", "orders", "cents"]
sums = t.bolt("sum", minutes, sales.fields("region"), emits=columns, parallelism=2)
table = mysql.Sink(
    address="127.0.0.1:3306",
    database="shop",
    user="gale",
    password="env:MYSQL_PASSWORD",
    table="revenue",
)
t.bolt("store", table, sums.fields("region"))

if __name__ == "__main__":
    gale.main(t)
