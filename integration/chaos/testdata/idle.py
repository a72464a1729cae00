import time

import storm


class Idle(storm.Spout):
    def nextTuple(self):
        time.sleep(0.1)


Idle().run()
