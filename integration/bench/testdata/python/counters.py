"""What the programs of each system share. They report through files in BENCH_DIR."""

import mmap
import os

DIR = os.environ["BENCH_DIR"]
STOP, EMITTED, COUNTED = 0, 1, 2
BROKER = os.environ.get("BENCH_BROKER")


def open_counters():
    with open(os.path.join(DIR, "counters"), "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def make_sentences():
    state, words = 1, []
    for _ in range(4096 * 10):
        state = (state * 1664525 + 1013904223) % 2**32
        words.append(f"word{(state >> 8) % 10000}")
    return [" ".join(words[at : at + 10]) for at in range(0, len(words), 10)]
