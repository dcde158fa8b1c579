"""The pipelines of bench/jobs, on one Bytewax worker: jobs.py JOB INPUT OUTPUT."""

import sys
from datetime import datetime, timedelta, timezone

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main

EPOCH = datetime.fromtimestamp(0, timezone.utc)
WINDOW_MS = 5000


class JsonLinesFile(StatelessSinkPartition):
    """Buffered. Bytewax's own file sink syncs to disk after every batch."""

    def __init__(self, path):
        self.file = open(path, "wb")

    def write_batch(self, items):
        self.file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for _key, row in items)

    def close(self):
        self.file.close()


class JsonLinesSink(DynamicSink):
    def __init__(self, path):
        self.path = path

    def build(self, _step_id, _worker_index, _worker_count):
        return JsonLinesFile(self.path)


def parse(lines):
    return [(str(entry["uid"]), entry) for entry in map(orjson.loads, lines)]


def suspects(entries):
    # With the system clock stopped, only event time closes windows, as in the other engines.
    clock = EventClock(
        lambda entry: datetime.fromtimestamp(entry["ts"] / 1000, timezone.utc),
        wait_for_system_duration=timedelta(0),
        now_getter=lambda: EPOCH,
        to_system_utc=lambda _time: None,
    )
    windower = TumblingWindower(timedelta(milliseconds=WINDOW_MS), align_to=EPOCH)
    counts = fold_window("sums", entries, clock, windower, int, lambda n, _entry: n + 1, int.__add__, ordered=False)

    def over_limit(item):
        uid, (window, total) = item
        if total <= 100:
            return None
        start = window * WINDOW_MS
        return uid, {"uid": int(uid), "windowStart": start, "windowEnd": start + WINDOW_MS, "total": total}

    return op.filter_map("over_limit", counts.down, over_limit)


def running(entries, score=None):
    def step(before, entry):
        before = before or 0
        total = before + (score(before + entry["bytes"]) if score else entry["bytes"])
        return total, {"ts": entry["ts"], "uid": entry["uid"], "total": total}

    return op.stateful_map("sums", entries, step)


def heavy(entries):
    # Compiled, so that the job measures Bytewax and not a loop in the interpreter.
    from numba import njit, uint32

    @njit("int64(int64)")
    def score(seed):
        bits = uint32(seed | 1)
        for _ in range(10_500):
            bits = uint32(bits ^ (bits << 13))
            bits = uint32(bits ^ (bits >> 17))
            bits = uint32(bits ^ (bits << 5))
        return bits & 0xFFFF

    return running(entries, score)


job, input_path, output_path = sys.argv[1:]
flow = Dataflow(job)
lines = op.input("logs", flow, FileSource(input_path, batch_size=10_000))
build = {"suspects": suspects, "running": running, "heavy": heavy}[job]
op.output("out", build(op.flat_map_batch("parse", lines, parse)), JsonLinesSink(output_path))
cli_main(flow)
