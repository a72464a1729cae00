from counters import BROKER, DIR
from quixstreams import Application
from quixstreams.dataframe.windows import Count, Sum

app = Application(
    BROKER,
    consumer_group="quix",
    auto_offset_reset="earliest",
    state_dir=f"{DIR}/state",
)
sales = app.topic("in", timestamp_extractor=lambda sale, *_: sale["at"])
sums = (
    app.dataframe(sales)
    .tumbling_window(duration_ms=60_000, grace_ms=10_000)
    .agg(count=Count(), cents=Sum("cents"))
    .final()
    .apply(lambda row, key, *_: {**row, "shop": key.decode()}, metadata=True)
)
sums.to_topic(app.topic("quix"))
app.run()
