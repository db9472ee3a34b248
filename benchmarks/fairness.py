"""Time small HTTP requests beside large ones, abandoned or not, and check that the server's memory returns to idle.

python benchmarks/fairness.py CORPUS.txt[.xz]

It needs the `web` and `bench` extras, Linux and a quiet machine. The exit status is 1 if a floor is missed.
"""

import http.client
import json
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice

import psutil
from common import describe_machine, iter_sentences

MAX_LATENCY_SECONDS = 0.5
MAX_MEMORY_GROWTH = 1.25
"""The limit on the ratio of the memory after a scenario to the idle memory before all of them."""
MAX_CPU_SECONDS_AFTER_DISCONNECT = 1.0

LARGE_TEXT_LENGTH = 199_000
HEAD_START_SECONDS = 1
PROBE_SECONDS = 6
PROBE_INTERVAL_SECONDS = 0.1
SETTLE_SECONDS = 3


class Server:
    def __init__(self):
        command = [sys.executable, "-m", "motjuste", "serve", "--port", "0", "--lang", "en"]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
        self._address = re.search(r"http://(\S+)", self.process.stdout.readline())[1]

    def send_request(self, record):
        """Return the request's connection. Closing it abandons the request."""
        connection = http.client.HTTPConnection(self._address)
        connection.request("POST", "/api/search" if "query" in record else "/api/suggest", json.dumps(record))
        return connection

    def time_request(self, record):
        start_time = time.perf_counter()
        read_response(self.send_request(record))
        return time.perf_counter() - start_time

    def get_memory_megabytes(self):
        """Exclude mapped files, whose pages the kernel can reclaim."""
        memory = self.process.memory_info()
        return (memory.rss - memory.shared) / 1e6

    def get_cpu_seconds(self):
        cpu_times = self.process.cpu_times()
        return cpu_times.user + cpu_times.system


def read_response(connection):
    with closing(connection):
        response = connection.getresponse()
        body = response.read()
    if response.status != 200:
        raise RuntimeError(body.decode())


def iter_small_records():
    """Yield each kind of request in turn. They all differ, so none is answered from a cache."""
    for number in count(2):
        yield {"query": f"waiting ? {number} answers"}
        yield {"text": f"Moving {number} boxes was an enormous task.", "target": "enormous"}
        yield {"text": f"We moved {number} enormous boxes."}


def measure_latencies(server, small_records, is_finished):
    latencies = []
    while not latencies or not is_finished():
        latencies.append(server.time_request(next(small_records)))
        time.sleep(PROBE_INTERVAL_SECONDS)
    return latencies


def measure_latencies_briefly(server, small_records):
    deadline = time.monotonic() + PROBE_SECONDS
    return measure_latencies(server, small_records, lambda: time.monotonic() > deadline)


def run_abandoned_scenario(server, large_records, small_records):
    """Return the latencies before and after the disconnection, and the CPU seconds that the server then wastes."""
    connections = list(map(server.send_request, large_records))
    time.sleep(HEAD_START_SECONDS)
    latencies = measure_latencies_briefly(server, small_records)
    for connection in connections:
        connection.close()
    cpu_seconds_at_disconnect = server.get_cpu_seconds()
    latencies += [server.time_request(record) for record in islice(small_records, 3)]
    time.sleep(SETTLE_SECONDS)
    return latencies, server.get_cpu_seconds() - cpu_seconds_at_disconnect


def run_completed_scenario(server, large_records, small_records):
    """Return the latencies until the last large response has been read."""
    with ThreadPoolExecutor(len(large_records)) as pool:
        futures = [pool.submit(server.time_request, record) for record in large_records]
        time.sleep(HEAD_START_SECONDS)
        latencies = measure_latencies(server, small_records, lambda: all(future.done() for future in futures))
    print(f"  (the large requests took {max(future.result() for future in futures):.0f} s)")
    time.sleep(SETTLE_SECONDS)
    return latencies


def report_scenario(name, latencies, megabytes, idle_megabytes, wasted_cpu_seconds=None):
    """Print a scenario's figures, and return whether they meet the floors."""
    is_passing = (
        max(latencies) <= MAX_LATENCY_SECONDS
        and megabytes <= MAX_MEMORY_GROWTH * idle_megabytes
        and (wasted_cpu_seconds or 0) <= MAX_CPU_SECONDS_AFTER_DISCONNECT
    )
    waste = "" if wasted_cpu_seconds is None else f"; {wasted_cpu_seconds:.1f} s of CPU after the disconnection"
    print(
        f"{'pass' if is_passing else 'FAIL'} {name}: {len(latencies)} small requests, median "
        f"{1000 * statistics.median(latencies):.0f} ms, maximum {1000 * max(latencies):.0f} ms; "
        f"then {megabytes:.0f} MB{waste}",
        flush=True,
    )
    return is_passing


def run_benchmark(server, corpus_path):
    """Return whether every scenario meets the floors."""
    text = " ".join(islice(iter_sentences(corpus_path), 4000))[:LARGE_TEXT_LENGTH]
    large_search = {"query": "* the * of *", "top": 1000}
    small_records = iter_small_records()
    # Load every graph that the scenarios use. A beam search has its own.
    for record in [*islice(small_records, 3), large_search | {"top": 1}]:
        server.time_request(record)
    latencies = measure_latencies_briefly(server, small_records)
    idle_megabytes = server.get_memory_megabytes()
    outcomes = [report_scenario("idle", latencies, idle_megabytes, idle_megabytes)]
    for name, large_records in {
        "2 large searches": [large_search] * 2,
        "a large text": [{"text": text}],
        "4 large searches and 4 large texts": [large_search, {"text": text}] * 4,
        "a large text with no punctuation": [{"text": re.sub(r"[^a-z]+", " ", text.lower())}],
    }.items():
        latencies, wasted_cpu_seconds = run_abandoned_scenario(server, large_records, small_records)
        megabytes = server.get_memory_megabytes()
        outcomes.append(report_scenario(f"{name}, abandoned", latencies, megabytes, idle_megabytes, wasted_cpu_seconds))
    latencies = run_completed_scenario(server, [large_search, large_search, {"text": text}], small_records)
    name = "2 large searches and a large text, completed"
    outcomes.append(report_scenario(name, latencies, server.get_memory_megabytes(), idle_megabytes))
    return all(outcomes)


def main(corpus_path):
    print(f"{describe_machine()}; load average {psutil.getloadavg()[0]:.1f}")
    server = Server()
    try:
        return 0 if run_benchmark(server, corpus_path) else 1
    finally:
        server.process.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
