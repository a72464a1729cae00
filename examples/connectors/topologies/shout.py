"""From Kafka through Python to Kafka, with no JVM: gale submit topologies/shout.py shout"""

from shouting import Shout
from streamparse import ShellBolt, ShellSpout, Topology

BROKERS = ["localhost:9092"]


class Shouting(Topology):
    words = ShellSpout.spec(
        command="gale-connector",
        script="kafka",
        config={
            "gale.connector": {
                "brokers": BROKERS,
                "topics": ["words"],
                "group": "shout",
            }
        },
        outputs=["value"],
    )
    shout = Shout.spec(inputs=[words], par=2)
    shouted = ShellBolt.spec(
        command="gale-connector",
        script="kafka",
        config={
            "gale.connector": {"brokers": BROKERS, "topic": "shouted", "value": "text"}
        },
        inputs=[shout],
    )
