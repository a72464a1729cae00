from datetime import datetime, timedelta, timezone

import bytewax.operators as op
import orjson
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.operators import windowing
from counters import BROKER

UTC = timezone.utc  # noqa: UP017
START = datetime.now(UTC)


def parse(message):
    sale = orjson.loads(message.value)
    return sale["shop"], sale


def result(keyed):
    shop, (minute, (count, cents)) = keyed
    value = {"shop": shop, "start": minute * 60_000, "count": count, "cents": cents}
    return KafkaSinkMessage(shop.encode(), orjson.dumps(value))


flow = Dataflow("windows")
source = KafkaSource([BROKER], ["in"], batch_size=10_000)
sums = windowing.fold_window(
    "sum",
    op.map("parse", op.input("sales", flow, source), parse),
    windowing.EventClock(
        lambda sale: datetime.fromtimestamp(sale["at"] / 1000, UTC),
        timedelta(seconds=10),
        # Its watermark would otherwise advance while the other systems have their turns.
        now_getter=lambda: START,
        to_system_utc=lambda _: None,
    ),
    windowing.TumblingWindower(timedelta(minutes=1), datetime.fromtimestamp(0, UTC)),
    builder=lambda: (0, 0),
    folder=lambda sums, sale: (sums[0] + 1, sums[1] + sale["cents"]),
    merger=lambda a, b: (a[0] + b[0], a[1] + b[1]),
    ordered=False,
)
op.output("store", op.map("result", sums.down, result), KafkaSink([BROKER], "bytewax"))
