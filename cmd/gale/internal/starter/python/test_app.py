from app import Count, split
from gale.testing import BoltHarness


def test_split():
    bolt = BoltHarness(split, fields=["line"], emits=["word"])
    assert bolt.execute("wind and") == [("wind",), ("and",)]


def test_count_survives_a_restart():
    bolt = BoltHarness(Count(), fields=["word"], key=["word"], emits=["word", "count"])
    assert bolt.execute("wind") == [("wind", 1)]
    bolt.restart(Count())
    assert bolt.execute("wind") == [("wind", 2)]
