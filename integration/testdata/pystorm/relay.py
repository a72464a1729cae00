import pystorm


class Relay(pystorm.Bolt):
    def process(self, tup):
        if tup.values[0] == "raise":
            raise ValueError("told to raise")
        if tup.values[0] == "print":
            print("a debug print", end="")
        self.emit(tup.values)

    def process_tick(self, tup):
        self.emit(tup.values)


Relay().run()
