from datetime import timedelta

import gale
from counters import BROKER
from gale.connectors import Format, kafka


def emit(window, cents, out):
    out.emit(window.key, int(window.start.timestamp() * 1000), window.count, cents)


t = gale.Topology()
source = kafka.Spout(
    brokers=[BROKER],
    topics=["in"],
    group="gale",
    format=Format(type="json", fields=["shop", "cents"]),
    time_path="$.at",
)
sales = t.spout("sales", source, watermarks=timedelta(seconds=10))
minutes = gale.Windowed(
    gale.EventTime.tumbling(timedelta(minutes=1)),
    add=lambda cents, tup: cents + tup["cents"],
    emit=emit,
)
fields = ["shop", "start", "count", "cents"]
sums = t.bolt("sum", minutes, sales.fields("shop"), emits=fields)
sink = kafka.Sink(
    brokers=[BROKER], topic="gale", key="shop", format=Format(type="json")
)
t.bolt("store", sink, sums.shuffle())
gale.main(t)
