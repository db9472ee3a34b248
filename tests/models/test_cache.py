"""The model cache: atomic builds, recovery from damage, and runs without a network."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from motjuste.models import cache

SUGGEST_ARGUMENTS = ("suggest", "It was an enormous task.", "enormous", "--json")


@pytest.fixture
def empty_cache_env(tmp_path):
    """The environment variables of a machine with an empty cache, whose hub refuses connections."""
    with socket.socket() as unconnected:
        unconnected.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unconnected.getsockname()[1]}"
        yield {"MOTJUSTE_HOME": tmp_path / "home", "HF_HUB_CACHE": tmp_path / "hub", "HF_ENDPOINT": endpoint}


@pytest.fixture
def downloaded_env(empty_cache_env, base_directory):
    """The same environment, with roberta-base downloaded and no entry built."""
    download_directory = empty_cache_env["MOTJUSTE_HOME"] / "models" / "roberta-base" / "download"
    download_directory.mkdir(parents=True)
    for path in base_directory.iterdir():
        (download_directory / path.name).symlink_to(path)
    return empty_cache_env


def list_entry_prefixes(env):
    """Return the names in roberta-base's cache directory, without their keys."""
    return sorted(path.name.split("-")[0] for path in env["MOTJUSTE_HOME"].glob("models/roberta-base/*"))


def test_build_deletes_the_temp_directory_of_a_killed_process(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTJUSTE_HOME", str(tmp_path))
    model_directory = cache.get_model_directory("model")
    (model_directory / "draft").mkdir(parents=True)
    (model_directory / "draft" / "partial.onnx").write_bytes(b"partial")

    entry = cache.get_or_build_entry("model", "entry", lambda directory: (directory / "graph.onnx").write_bytes(b"1"))
    assert list(model_directory.iterdir()) == [entry]
    assert sorted(path.name for path in entry.iterdir()) == ["graph.onnx", "inventory.json"]


def test_entry_with_new_modification_times_is_not_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTJUSTE_HOME", str(tmp_path))
    entry = cache.get_or_build_entry("model", "entry", lambda directory: (directory / "graph.onnx").write_bytes(b"1"))
    os.utime(entry / "graph.onnx", (0, 0))  # As after a copy to another machine.
    assert cache.get_or_build_entry("model", "entry", lambda _: pytest.fail("The entry was rebuilt.")) == entry


def test_first_run_without_network_fails_with_one_line(run_cli, empty_cache_env):
    process = run_cli(*SUGGEST_ARGUMENTS, env=empty_cache_env)
    (error,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert "network" in error
    assert "not fetched" in run_cli("models", "list", env=empty_cache_env).stdout


@pytest.mark.slow
def test_entry_is_built_once_by_concurrent_runs_then_rebuilt_when_damaged_then_removed(run_cli, downloaded_env):
    with ThreadPoolExecutor(2) as pool:
        first_run, second_run = pool.map(lambda _: run_cli(*SUGGEST_ARGUMENTS, env=downloaded_env), range(2))
    assert first_run.stdout == second_run.stdout
    assert json.loads(first_run.stdout)["suggestions"]
    assert list_entry_prefixes(downloaded_env) == ["download", "fast", "parser"]
    assert "ready" in run_cli("models", "list", env=downloaded_env).stdout

    (graph_path,) = downloaded_env["MOTJUSTE_HOME"].rglob("encoder.onnx")
    with graph_path.open("r+b") as file:
        file.seek(5_000_000)
        file.write(bytes(1000))
    rebuilding_run = run_cli(*SUGGEST_ARGUMENTS, env=downloaded_env)
    assert "damaged" in rebuilding_run.stderr
    assert rebuilding_run.stdout == first_run.stdout

    assert run_cli("models", "remove", "roberta-base", env=downloaded_env).returncode == 0
    assert list_entry_prefixes(downloaded_env) == []


@pytest.mark.slow
def test_failed_write_leaves_no_partial_entry(run_cli, downloaded_env):
    resource = pytest.importorskip("resource")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

    process = run_cli(*SUGGEST_ARGUMENTS, env=downloaded_env, preexec_fn=limit_file_size)
    (error,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert "MOTJUSTE_HOME" in error
    assert list_entry_prefixes(downloaded_env) == ["download"]


@pytest.mark.usefixtures("suggester")
def test_cached_run_opens_no_socket_and_disables_telemetry():
    program = """
import os, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(9))
import motjuste
assert motjuste.suggest("A big dog.", "big")
print(os.environ["ORT_DISABLE_TELEMETRY"], os.environ["HF_HUB_DISABLE_TELEMETRY"])
"""
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", program], env=env).split() == [b"1", b"1"]


def test_onnxruntime_imported_first_records_no_session_event(network_namespace, tmp_path):
    # onnxruntime samples about one session in a hundred, and queues its events in a database under HOME.
    program = """
import time, onnxruntime, motjuste
from motjuste.models.onnx_graph import GraphBuilder
builder = GraphBuilder()
graph = builder.build_model({"x": [1]}, [builder.add_node("Relu", "x")]).SerializeToString()
for _ in range(1000):
    onnxruntime.InferenceSession(graph)
time.sleep(3)
"""
    subprocess.run([*network_namespace, sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)
    events = b"".join(path.read_bytes() for path in tmp_path.rglob("onnxruntime.db*"))
    assert b"ProcessInfo" in events, "The event that the import itself queues is missing, so the database has moved."
    assert b"SessionCreation" not in events
