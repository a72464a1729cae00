import pystorm


class Relay(pystorm.Bolt):
    def process(self, tup):
        if tup.values.value == "raise":
            raise ValueError("told to raise")
        if tup.values.value == "print":
            print("a debug print", end="")
        self.emit(tup.values)

    def process_tick(self, tup):
        self.emit(tup.values)


Relay().run()
