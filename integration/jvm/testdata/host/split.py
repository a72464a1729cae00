"""Splits text into words, over Storm's multilang protocol."""

import storm


class Split(storm.BasicBolt):
    def process(self, tup):
        for word in tup.values[0].split():
            storm.emit([word, len(word)])


Split().run()
