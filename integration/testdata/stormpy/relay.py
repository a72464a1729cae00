import storm


class Relay(storm.BasicBolt):
    def process(self, tup):
        if tup.values == ["raise"]:
            raise ValueError("told to raise")
        if tup.values == ["print"]:
            print("a debug print", end="")
        storm.emit(tup.values)


Relay().run()
