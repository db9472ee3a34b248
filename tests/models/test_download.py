"""Downloads from a mock hub on loopback. huggingface_hub reads its variables on import, so each test is a process."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "tokenizer.json": b"[]", "model.safetensors": b"weights"}
CHECKSUMS = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
PROGRAM = """
import sys
{preamble}
from motjuste import InputError, MotjusteError
from motjuste.models import catalog, download
catalog.BASE_MODELS["pinned"] = catalog.BaseModelSpec(
    "pinned", "owner/pinned", "{commit}", {checksums}, 1, catalog.ROBERTA, (0,), 1
)
try:
    print(download.fetch_model(sys.argv[1])[0])
except MotjusteError as error:
    sys.exit(f"{{'InputError' if isinstance(error, InputError) else 'ModelError'}}: {{error}}")
"""
parametrize_model_name = pytest.mark.parametrize("name", ["pinned", "owner/unpinned"])


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_headers()

    def do_GET(self):
        content = self.send_headers()
        if self.path.endswith("model.safetensors") and self.server.is_stalling:
            self.server.has_stalled.set()
            self.rfile.read(1)
        else:
            self.wfile.write(content)

    def do_CONNECT(self):
        self.send_error(407)

    def send_headers(self):
        hub = self.server
        hub.requests.append((self.path, self.headers))
        status = 401 if hub.is_private and self.headers["Authorization"] != "Bearer hf_secret" else hub.status
        siblings = [{"rfilename": name, "size": 7} for name in (*FILES, "pytorch_model.bin", "onnx/config.json")]
        model_info = json.dumps({"id": "owner/unpinned", "sha": COMMIT, "siblings": siblings}).encode()
        content = hub.files.get(self.path.rpartition("/")[2], model_info)
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


class MockHub(ThreadingHTTPServer):
    status = 200
    is_private = False
    is_stalling = False

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.directory = directory
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.has_stalled = dict(FILES), [], threading.Event()

    def start_client(self, name, preamble="", stderr=subprocess.PIPE, **variables):
        inherited = {
            key: value for key, value in os.environ.items() if not key.upper().endswith(("PROXY", "TELEMETRY"))
        }
        isolated = {
            "MOTJUSTE_HOME": str(self.directory / "home"),
            "HF_HOME": str(self.directory / "hf"),
            "HF_HUB_CACHE": str(self.directory / "shared"),
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": "hf_secret",
        }
        program = PROGRAM.format(preamble=preamble, commit=COMMIT, checksums=CHECKSUMS)
        pipes = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        return subprocess.Popen([sys.executable, "-c", program, name], env=inherited | isolated | variables, **pipes)

    def fetch_model(self, name, **options):
        stdout, stderr = self.start_client(name, **options).communicate(timeout=120)
        assert stdout, stderr
        directory = Path(stdout.strip())
        assert {path.name: path.read_bytes() for path in directory.iterdir()} == FILES
        return directory

    def fetch_error(self, name, **options):
        stdout, stderr = self.start_client(name, **options).communicate(timeout=120)
        assert not stdout
        (line,) = stderr.splitlines()
        return line

    def fill_shared_cache(self, files):
        directory = self.directory / "shared" / "models--owner--pinned" / "snapshots" / COMMIT
        directory.mkdir(parents=True)
        for name, content in files.items():
            (directory / name).write_bytes(content)
        return directory


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port_url():
    with socket.socket() as unconnected:
        unconnected.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unconnected.getsockname()[1]}"


@parametrize_model_name
def test_huge_timeouts_do_not_overflow_and_second_fetch_is_offline(hub, name):
    directory = hub.fetch_model(name, HF_HUB_ETAG_TIMEOUT="1500000000", HF_HUB_DOWNLOAD_TIMEOUT="1500000000")
    hub.requests.clear()
    assert hub.fetch_model(name) == directory
    assert hub.requests == []


@parametrize_model_name
def test_offline_mode_is_named(hub, name):
    assert "HF_HUB_OFFLINE" in hub.fetch_error(name, HF_HUB_OFFLINE="1")
    assert hub.requests == []


@pytest.mark.parametrize(("name", "error_class"), [("pinned", "ModelError"), ("owner/unpinned", "InputError")])
def test_http_404_is_named(hub, name, error_class):
    hub.status = 404
    error = hub.fetch_error(name)
    assert error.startswith(error_class)
    assert "HTTP 404" in error
    assert "network" not in error


@parametrize_model_name
def test_missing_network_is_named(hub, closed_port_url, name):
    assert "no network connection" in hub.fetch_error(name, HF_ENDPOINT=closed_port_url)


def test_proxy_errors_are_named_without_the_password(hub, closed_port_url):
    endpoint = closed_port_url.replace("http:", "https:")
    expected_causes = {hub.url: "proxy refused", closed_port_url: "proxy is unreachable", "bad://127.0.0.1": "proxy"}
    for proxy_url, cause in expected_causes.items():
        error = hub.fetch_error("pinned", HF_ENDPOINT=endpoint, HTTPS_PROXY=proxy_url.replace("//", "//me:hunter2@"))
        assert cause in error
        assert "hunter2" not in error
        assert "network" not in error


def test_download_with_wrong_checksum_is_deleted(hub, tmp_path):
    hub.files["model.safetensors"] = b"damaged"
    assert "damaged" in hub.fetch_error("pinned")
    assert not list(tmp_path.rglob("model.safetensors"))


def test_intact_shared_cache_is_used_without_a_request(hub):
    shared_directory = hub.fill_shared_cache(FILES)
    assert hub.fetch_model("pinned") == shared_directory
    assert hub.requests == []


def test_damaged_file_in_shared_cache_is_downloaded_again(hub):
    shared_directory = hub.fill_shared_cache(FILES | {"model.safetensors": b"damaged"})
    hub.fetch_model("pinned")
    assert {path.rpartition("/")[2] for path, _ in hub.requests} == {"model.safetensors"}
    assert (shared_directory / "model.safetensors").read_bytes() == b"damaged"


@parametrize_model_name
def test_damaged_file_in_motjuste_cache_is_downloaded_again(hub, name):
    (hub.fetch_model(name) / "model.safetensors").write_bytes(b"damaged")
    assert (hub.fetch_model(name) / "model.safetensors").read_bytes() == b"weights"


@pytest.mark.parametrize("name", ["pinned", "owner/unpinned", "gpt2"])
def test_token_is_not_sent_for_a_public_model(hub, name):
    hub.fetch_model(name)
    assert {headers["Authorization"] for _, headers in hub.requests} == {None}


def test_token_is_sent_only_for_a_private_model_that_the_user_names(hub):
    hub.is_private = True
    for name in ("pinned", "gpt2"):
        assert "HTTP 401" in hub.fetch_error(name)
    assert {headers["Authorization"] for _, headers in hub.requests} == {None}
    hub.fetch_model("owner/unpinned")


@parametrize_model_name
def test_partial_file_of_a_killed_download_is_deleted(hub, tmp_path, name):
    hub.is_stalling = True
    with hub.start_client(name) as client:
        assert hub.has_stalled.wait(60)
        client.kill()
    assert list(tmp_path.rglob("*.incomplete"))
    hub.is_stalling = False
    hub.fetch_model(name)
    assert not list(tmp_path.rglob("*.incomplete"))


@pytest.mark.parametrize("preamble", ["", "from huggingface_hub import hf_hub_download"])
def test_hub_telemetry_is_off_in_either_import_order(hub, preamble):
    hub.fetch_model("pinned", preamble=preamble)
    assert all(path.startswith("/owner/pinned/resolve/") for path, _ in hub.requests)
    user_agents = {headers["User-Agent"] for _, headers in hub.requests}
    assert {tuple(part.split("/")[0] for part in agent.split("; ")) for agent in user_agents} == {
        ("unknown", "hf_hub", "python")
    }


def test_terminal_shows_only_the_hub_progress_bar(hub):
    termios = pytest.importorskip("termios")
    reader_fd, terminal_fd = os.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 120))
    # Without its delay, a task would draw its bar at the first update.
    preamble = "from motjuste.utils import progress; progress._BAR_DELAY_SECONDS = 0"
    output = b""
    with hub.start_client("pinned", preamble, stderr=terminal_fd, TERM="xterm") as client:
        os.close(terminal_fd)
        with suppress(OSError):  # Linux reports a closed terminal as EIO.
            while chunk := os.read(reader_fd, 4096):
                output += chunk
    os.close(reader_fd)
    assert client.returncode == 0, output
    assert b"model.safetensors: " in output
    assert b"\x1b[?25l" not in output, "The cursor was hidden, which rich does when it draws a task's bar."


def test_models_command_lists_and_removes_an_unpinned_model(hub, run_cli, tmp_path):
    directory = hub.fetch_model("gpt2")
    environment = {"MOTJUSTE_HOME": tmp_path / "home"}
    assert "openai-community/gpt2" in run_cli("models", "list", env=environment).stdout
    assert run_cli("models", "remove", "gpt2", env=environment).returncode == 0
    assert not directory.exists()
