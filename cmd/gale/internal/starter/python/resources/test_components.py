import io
import unittest
from unittest import mock

from components import Count, Split
from pystorm import Tuple


def emitted(kind, *texts):
    bolt = kind(input_stream=io.BytesIO(), output_stream=io.BytesIO())
    bolt.initialize({}, {})
    with mock.patch.object(bolt, "emit") as emit:
        for text in texts:
            bolt.process(Tuple("1", "source", "default", 1, [text]))
    return [call.args[0] for call in emit.call_args_list]


class ComponentsTest(unittest.TestCase):
    def test_split(self):
        self.assertEqual(emitted(Split, "wind and"), [["wind"], ["and"]])

    def test_count(self):
        self.assertEqual(emitted(Count, "wind", "wind"), [["wind", 1], ["wind", 2]])
