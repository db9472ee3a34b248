import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
AUGMENT_OPTIONS = ["--rate", "0.5", "--min-score", "0.2", "--ray"]


@pytest.fixture
def run_scenario(network_namespace, tmp_path):
    """Run a function of ray_scenarios.py in a network namespace, and return its result."""

    def run(name, *arguments):
        script = Path(__file__).with_name("ray_scenarios.py")
        python_path = os.pathsep.join(filter(None, [str(script.parent), os.environ.get("PYTHONPATH")]))
        # The paths of Ray's sockets must be short.
        with tempfile.TemporaryDirectory() as temp_directory:
            variables = {"RAY_ADDRESS": "", "RAY_TMPDIR": temp_directory, "PYTHONPATH": python_path}
            command = [*network_namespace, sys.executable, script, name, *arguments]
            stdout = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, timeout=400)
        return json.loads(stdout)

    return run


def test_local_ray_stays_on_loopback_and_survives_a_killed_actor(
    run_scenario, process_file, write_input_records, tmp_path
):
    write_input_records(100, padding_length=10_000)
    expected = process_file("in.jsonl", "expected.jsonl").read_bytes()
    result = run_scenario("kill_actor", "augment", "in.jsonl", "-o", "out.jsonl", *AUGMENT_OPTIONS, "--workers", "2")
    assert (result["status"], result["unroutable_packet_count"]) == (0, 0)
    assert result["killed_pid"]
    assert (tmp_path / "out.jsonl").read_bytes() == expected
    assert set() < set(result["listening_addresses"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "raylet" in result["programs"]
    assert not any("dashboard.py" in name or "DashboardHead" in name for name in result["programs"])


def test_run_fails_after_a_chunk_has_killed_six_actors(run_scenario, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "A big dog."}\n')
    assert "died 6 times" in run_scenario("crash_actors", str(tmp_path / "attempts"))
    assert (tmp_path / "attempts").read_text() == "x" * 6


def test_cluster_run_under_uv_uploads_no_files(run_scenario, process_file, write_input_records, tmp_path):
    write_input_records(30, padding_length=10_000)
    expected = process_file("in.jsonl", "expected.jsonl").read_bytes()
    # The cluster has one CPU, so two of the three actors are never scheduled.
    arguments = ["augment", "in.jsonl", "-o", "out.jsonl", *AUGMENT_OPTIONS, "--workers", "3"]
    assert run_scenario("run_under_uv", *arguments) == {"status": 0, "uploaded_packages": []}
    assert (tmp_path / "out.jsonl").read_bytes() == expected
