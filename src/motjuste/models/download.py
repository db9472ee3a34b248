"""Download models from the Hugging Face hub. No other module opens an outgoing connection.

A pinned base model is verified against the checksums in the catalog. Any other model is verified against the checksums
that were recorded after its first download.
"""

import errno
import json
import logging
import shutil
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils.tqdm import tqdm

from motjuste.errors import InputError, ModelError
from motjuste.models import cache
from motjuste.models.catalog import BASE_MODELS, PUBLIC_REPOSITORIES, BaseModelSpec
from motjuste.utils.filesystem import compute_sha256, write_atomically
from motjuste.utils.progress import RunningTask, track_task

_MAX_TIMEOUT_SECONDS = (2**31 - 1) // 1000
"""A socket raises OverflowError for a timeout of 2**31 ms or more."""
_TOKENIZER_PATTERNS = ("tokenizer.json", "vocab.txt", "merges.txt", "*.model")
_FILE_PATTERNS = ("*.json", "model*.safetensors", *_TOKENIZER_PATTERNS)
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES)
_NOT_FOUND_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
"""The hub answers 401 for a repository that is private or does not exist."""
_logger = logging.getLogger("motjuste")


@dataclass(frozen=True)
class Snapshot:
    """The files of one revision of a hub repository."""

    repository: str
    revision: str
    checksums: Mapping[str, str | None]
    """The SHA-256 of each file, or None before an unpinned model's first download."""
    megabytes: int
    directory: Path
    """The download directory in the cache."""


class _NotFoundError(ModelError):
    """The hub answered with one of `_NOT_FOUND_STATUSES`."""


def fetch_base_model(base: BaseModelSpec) -> Path:
    """Return a directory that holds the verified files of a pinned base model, downloading any that are missing."""
    directory = cache.get_model_directory(base.name) / "download"
    with cache.lock_model(base.name):
        return _fetch_snapshot(Snapshot(base.repository, base.revision, base.checksums, base.megabytes, directory))


def fetch_model(name: str, revision: str | None = None) -> tuple[Path, str, str]:
    """Return the directory, repository and commit of any hub model. A cached commit is used without a request."""
    repository = PUBLIC_REPOSITORIES.get(name, name)
    for base in BASE_MODELS.values():
        if repository in (base.name, base.repository) and revision in (None, base.revision):
            return fetch_base_model(base), base.repository, base.revision
    try:
        huggingface_hub.hf_hub_url(repository, "config.json")  # Validates the name.
    except HFValidationError as error:
        raise InputError(f"Unknown model {name!r:.80}; expected a directory or a hub name.") from error
    try:
        return _fetch_unpinned_model(repository, revision, token=False)
    except _NotFoundError:
        if repository in PUBLIC_REPOSITORIES.values():
            raise
    # Only a model that the user named, and that the hub refuses to an anonymous client, is sent the user's token.
    try:
        return _fetch_unpinned_model(repository, revision, token=None)
    except _NotFoundError as error:
        raise InputError(f"Unknown model {name!r:.80}. {error}") from error


def is_complete_model(directory: Path) -> bool:
    """Return whether `directory` holds a config, a tokenizer and all the safetensors weights."""
    shards = list(directory.glob("model-*-of-*.safetensors"))
    has_all_shards = any(shard.stem.endswith(f"-of-{len(shards):05}") for shard in shards)
    has_weights = has_all_shards or (directory / "model.safetensors").exists()
    has_tokenizer = any(any(directory.glob(pattern)) for pattern in _TOKENIZER_PATTERNS)
    return has_weights and has_tokenizer and (directory / "config.json").exists()


def _fetch_unpinned_model(repository: str, revision: str | None, token: bool | None) -> tuple[Path, str, str]:
    cache_name = repository.replace("/", "--")
    model_directory = cache.get_model_directory(cache_name)
    with cache.lock_model(cache_name):
        records = model_directory.glob(f"download-{revision or '*'}.json")
        if record := max(records, key=lambda path: path.stat().st_mtime, default=None):
            snapshot = Snapshot(**json.loads(record.read_bytes()), directory=record.with_suffix(""))
            return _fetch_snapshot(snapshot, token), repository, snapshot.revision
        shared_directory = _find_shared_directory(repository, revision)
        if shared_directory and is_complete_model(shared_directory):
            return shared_directory, repository, shared_directory.name
        with _configure_request(repository):
            info = huggingface_hub.model_info(
                repository, revision=revision, files_metadata=True, timeout=constants.HF_HUB_ETAG_TIMEOUT, token=token
            )
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or () if _is_model_file(file.rfilename)}
        commit, megabytes = str(info.sha), sum(sizes.values()) // 10**6 + 1
        directory = model_directory / f"download-{commit}"
        _fetch_snapshot(Snapshot(repository, commit, dict.fromkeys(sizes), megabytes, directory), token)
        checksums = {file_name: compute_sha256(directory / file_name) for file_name in sizes}
        fields = {"repository": repository, "revision": commit, "checksums": checksums, "megabytes": megabytes}
        with write_atomically(directory.with_suffix(".json")) as temp_path:
            temp_path.write_text(json.dumps(fields))
        return directory, repository, commit


def _is_model_file(file_name: str) -> bool:
    return any(Path(file_name).full_match(pattern) for pattern in _FILE_PATTERNS)


def _find_shared_directory(repository: str, revision: str | None) -> Path | None:
    """Return the snapshot directory in the cache that Hugging Face libraries share, if there is one."""
    config_path = huggingface_hub.try_to_load_from_cache(repository, "config.json", revision=revision)
    return Path(config_path).parent if isinstance(config_path, str) else None


def _fetch_snapshot(snapshot: Snapshot, token: bool | None = False) -> Path:
    """Return a directory with every file of `snapshot`. The caller holds the model's lock."""
    # The hub keeps its partial downloads here, and never resumes or deletes those of a killed process.
    temp_directory = snapshot.directory / ".cache"
    shutil.rmtree(temp_directory, ignore_errors=True)
    missing = [name for name in snapshot.checksums if not _is_valid(snapshot.directory / name, snapshot)]
    shared_directory = _find_shared_directory(snapshot.repository, snapshot.revision) if missing else None
    shared_paths = {
        name: shared_directory / name
        for name, checksum in snapshot.checksums.items()
        if shared_directory and checksum and _is_valid(shared_directory / name, snapshot)
    }
    if shared_directory and shared_paths and len(shared_paths) == len(snapshot.checksums):
        return shared_directory
    snapshot.directory.mkdir(parents=True, exist_ok=True)
    if missing and shutil.disk_usage(snapshot.directory).free < snapshot.megabytes * 10**6:
        raise OSError(errno.ENOSPC, f"{snapshot.repository} needs {snapshot.megabytes} MB of free disk space")
    try:
        for name in missing:
            path = snapshot.directory / name
            path.unlink(missing_ok=True)
            if name in shared_paths:
                shutil.copyfile(shared_paths[name], path)
            else:
                _download_file(snapshot, name, temp_directory, token)
            if not _is_valid(path, snapshot):
                path.unlink()
                raise ModelError(f"The download of {name} from {snapshot.repository} is damaged: its SHA-256 differs.")
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)
    return snapshot.directory


def _is_valid(path: Path, snapshot: Snapshot) -> bool:
    expected = snapshot.checksums[path.name]
    return path.is_file() and (expected is None or compute_sha256(path) == expected)


def _download_file(snapshot: Snapshot, name: str, temp_directory: Path, token: bool | None) -> None:
    repository, revision = snapshot.repository, snapshot.revision
    with _configure_request(repository):
        # With no network, `hf_hub_download` retries for half a minute. This request fails at once. An HTTP error is
        # left to `hf_hub_download`, which retries the transient ones.
        with suppress(HfHubHTTPError):
            url = huggingface_hub.hf_hub_url(repository, name, revision=revision)
            huggingface_hub.get_hf_file_metadata(url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        _logger.info("Downloading %s of %s.", name, repository)
        with track_task(f"Downloading {repository.rpartition('/')[2]} ({snapshot.megabytes:,} MB)") as task:
            huggingface_hub.hf_hub_download(
                repository,
                name,
                revision=revision,
                token=token,
                local_dir=snapshot.directory,
                # An empty `cache_dir` stops the hub from copying a damaged file out of the shared cache.
                cache_dir=temp_directory,
                tqdm_class=_create_progress_bar_class(task, snapshot.megabytes * 10**6),
            )


@contextmanager
def _configure_request(repository: str) -> Iterator[None]:
    """Cap the hub's timeouts, and turn a failed request into a ModelError that names its cause."""
    # The hub reads these constants at call time, and ignores its `etag_timeout` argument when the variable is set.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    try:
        yield
    except Exception as error:  # The hub's transports raise errors that share no narrower class.
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise
        causes = list(_iter_causes(error))
        status = next((cause.response.status_code for cause in causes if isinstance(cause, HfHubHTTPError)), None)
        error_class = _NotFoundError if status in _NOT_FOUND_STATUSES else ModelError
        raise error_class(f"Cannot download {repository}: {_describe_failure(causes, status)}") from error


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _describe_failure(causes: list[BaseException], status: int | None) -> str:
    """Return the cause of a failed request and its remedy. It omits proxy URLs, which may hold a password."""

    def has_cause(error_class: type[BaseException]) -> bool:
        return any(isinstance(cause, error_class) for cause in causes)

    endpoint = urlsplit(constants.ENDPOINT)
    host = endpoint.hostname or constants.ENDPOINT
    uses_proxy = bool(getproxies().keys() & {endpoint.scheme, "all"}) and not proxy_bypass(host)
    proxy_advice = f"Check {endpoint.scheme.upper()}_PROXY, ALL_PROXY and NO_PROXY."
    if has_cause(OfflineModeIsEnabled):
        return "offline mode is on and the model is not cached. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE."
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED or has_cause(httpx2.ProxyError):
        return f"the proxy refused the request. {proxy_advice}"
    if status == HTTPStatus.NOT_FOUND:
        return f"{host} has no such model, revision or file (HTTP 404). Check the name and HF_ENDPOINT."
    if status in _NOT_FOUND_STATUSES:
        return f"{host} denied access (HTTP {status}). The model is private, blocked or does not exist."
    if status:
        return f"{host} answered HTTP {status}. Try again later."
    if has_cause(ssl.SSLCertVerificationError):
        return f"the TLS certificate of {host} is not trusted. Set SSL_CERT_FILE to your organization's CA bundle."
    if has_cause(httpx2.ConnectError) or has_cause(httpx2.ConnectTimeout):
        if uses_proxy:
            return f"the proxy is unreachable. {proxy_advice}"
        return f"there is no network connection to {host}. Connect, then run `motjuste models fetch`."
    if has_cause(httpx2.TimeoutException):
        return f"{host} timed out. Try again, or raise HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT."
    if has_cause(httpx2.NetworkError) or has_cause(httpx2.RemoteProtocolError):
        return f"the connection to {host} was interrupted. Try again."
    if uses_proxy:
        return f"the request through the proxy raised {type(causes[0]).__name__}. {proxy_advice}"
    return f"{type(causes[0]).__name__}: {str(causes[0]).strip().partition('\n')[0]:.300}"


def _create_progress_bar_class(task: RunningTask, total_bytes: int) -> Any:
    """Return a subclass of the hub's progress bar that also updates `task`. The hub may open two for one file."""

    class ProgressBar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)  # type: ignore[no-untyped-call]
            # Without a terminal the bar is disabled, and keeps no count of its own.
            self._byte_count = options.get("initial", 0)

        def update(self, n: float = 1) -> None:
            super().update(n)
            self._byte_count += n
            # `task.update` would draw a second bar beside this one.
            task.fraction_done = max(task.fraction_done or 0, min(1, self._byte_count / total_bytes))

    return ProgressBar
