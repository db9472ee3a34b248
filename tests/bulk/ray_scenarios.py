"""Usage: ray_scenarios.py FUNCTION ARGUMENT... Print the result as JSON. test_ray.py runs it in a network namespace."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from motjuste import MotjusteError
from motjuste.bulk import ray_backend
from motjuste.bulk.runner import run_worker
from motjuste.bulk.workers import Augmenting

MOTJUSTE_COMMAND = [sys.executable, "-m", "motjuste"]


def kill_actor(*arguments):
    """Run `motjuste ARGUMENTS`, kill one busy actor, and record the processes and sockets."""
    addresses = set()
    programs = set()
    killed_pid = None
    with subprocess.Popen([*MOTJUSTE_COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    programs.update(Path(argument).name for argument in child.cmdline()[:3])
                    if not killed_pid and " ".join(child.cmdline()).startswith("ray::ChunkActor.run_chunk"):
                        child.kill()
                        killed_pid = child.pid
                addresses.update(
                    item.laddr.ip for item in psutil.net_connections() if item.status == psutil.CONN_LISTEN
                )
            time.sleep(0.2)
    return {
        "status": process.returncode,
        "listening_addresses": list(addresses),
        "programs": list(programs),
        "killed_pid": killed_pid,
        "unroutable_packet_count": count_unroutable_packets(),
    }


def count_unroutable_packets():
    """With only loopback, the kernel counts every packet for another address as having no route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    count = int(values[names.index("OutNoRoutes")])
    with suppress(FileNotFoundError):
        count += int(dict(map(str.split, Path("/proc/net/snmp6").read_text().splitlines()))["Ip6OutNoRoutes"])
    return count


class CrashingWorker(Augmenting):
    """Appends to the file that `column` names, then exits its process."""

    def process_records(self, *_, **__):
        with Path(self.column).open("a") as file:
            file.write("x")
        os._exit(1)


def crash_actors(attempts_path):
    # The actors can unpickle the class only under its module's name.
    from ray_scenarios import CrashingWorker

    try:
        worker = CrashingWorker(attempts_path)
        run_worker(worker, Path("in.jsonl"), Path("out.jsonl"), workers=1, ray=True)
    except MotjusteError as error:
        return str(error)


def run_under_uv(*arguments):
    """Run `motjuste ARGUMENTS` on a cluster, below a process whose command line is `uv run ...`, as Ray detects it."""
    Path("uv").symlink_to("/bin/sh")
    Path("run").write_text('"$@"\nexit $?\n')
    environment = dict(os.environ)
    with ray_backend.connect_ray(1) as ray:
        environment |= {"RAY_ADDRESS": ray.get_runtime_context().gcs_address, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        status = subprocess.call(["./uv", "run", *MOTJUSTE_COMMAND, *arguments], env=environment, timeout=120)
        from ray.experimental.internal_kv import _internal_kv_list

        return {"status": status, "uploaded_packages": [key.decode() for key in _internal_kv_list("gcs://")]}


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
