"""Fixtures that several test directories share."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2
import pytest
from hypothesis import settings

import motjuste
from motjuste.index.build import build_index

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers share the cores, and torch's idle threads would spin on them.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def suggester():
    """A loaded Suggester with default options. The first run downloads its base model into the default cache."""
    suggester = motjuste.Suggester()
    suggester.load()
    return suggester


@pytest.fixture(scope="session")
def base_directory():
    """The cache directory that contains the roberta-base files."""
    from motjuste.models import catalog, download

    return download.fetch_base_model(catalog.BASE_MODELS["roberta-base"])


@pytest.fixture
def temporary_cache(tmp_path, monkeypatch):
    """Set MOTJUSTE_HOME to a temporary cache that links to the default cache's entries, so new graphs stay isolated."""
    from motjuste.models import cache

    for entry in cache.get_cache_directory().glob("models/*/*/"):
        link = tmp_path / "home" / entry.relative_to(cache.get_cache_directory())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(entry)
    monkeypatch.setenv("MOTJUSTE_HOME", str(tmp_path / "home"))


@pytest.fixture
def run_cli(tmp_path):
    """A function that runs `motjuste` in a subprocess in `tmp_path`, and fails the test if it prints a traceback."""

    def run(*arguments, stdin=None, env=None, **options):
        command = [sys.executable, "-m", "motjuste", *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        result = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env=environment,
            **options,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def network_namespace():
    """The prefix of a command that runs in a new network namespace, which has only loopback."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("A network namespace needs `unshare` and `ip`.")
    command = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    if subprocess.run([*command, "ip", "link", "set", "lo", "up"], capture_output=True).returncode:
        pytest.skip("This system does not allow creating a network namespace.")
    return command


@pytest.fixture
def apply_candidate(suggester):
    """A function that returns `text` with `target` replaced by the inflected `candidate`."""

    def run(text, target, candidate, **options):
        (suggestion,) = suggester.suggest(text, target, among=[candidate], **options)
        return suggestion.edit.apply(text)

    return run


@pytest.fixture
def suggest_words(suggester):
    """A function that returns the `word` of each suggestion for `target`, in rank order."""

    def run(text, target, **options):
        return [suggestion.word for suggestion in suggester.suggest(text, target, **options)]

    return run


@contextmanager
def run_server(directory, *arguments, env=()):
    """Run `motjuste serve` on a free port. `directory` is its working directory, and its stderr goes to `log`."""
    command = [sys.executable, "-m", "motjuste", "serve", "--port", "0", *arguments]
    options = {"cwd": directory, "env": os.environ | dict(env), "text": True}
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as process,
    ):
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx2.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield SimpleNamespace(
                    url=url, client=client, process=process, log=directory / "log", directory=directory
                )
        finally:
            process.kill()


@pytest.fixture
def start_server():
    """The `run_server` context manager, for a test that needs a dedicated server."""
    return run_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A shared server, with a small n-gram index in `server.directory / "index"`."""
    directory = tmp_path_factory.mktemp("server")
    (directory / "corpus.txt").write_text("We are waiting for an answer. " * 1200 + "She is waiting on an answer.")
    build_index([directory / "corpus.txt"], directory / "index", max_words=4)
    with run_server(directory, "--index", "index") as server:
        yield server
