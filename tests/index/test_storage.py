"""Writing an index directory atomically, detecting damage to it, and the `motjuste index` commands."""

import errno
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from motjuste.cli import replace_parameters_with_flags
from motjuste.cli.index import app
from motjuste.errors import InputError, MotjusteError
from motjuste.index import Index, storage
from motjuste.index.build import build_index
from motjuste.index.engine import open_engine


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_rebuild_replaces_only_the_index_files(create_index):
    old_index = create_index("old words")
    (old_index.directory / "notes.txt").write_text("user data")
    file_count = len(list_file_names(old_index.directory))
    new_index = create_index("new words")
    assert new_index.count_phrase(["old"]) == 0
    assert new_index.count_phrase(["new"]) == 1
    assert old_index.count_phrase(["old"]) == 1
    assert len(list_file_names(new_index.directory)) == file_count
    assert (new_index.directory / "notes.txt").read_text() == "user data"


@pytest.mark.parametrize(
    "interrupted_function",
    ["motjuste.index.storage.IndexWriter.write_manifest", "pathlib.Path.move", "pathlib.Path.replace"],
)
def test_interrupted_build_leaves_the_old_index_intact(create_index, tmp_path, monkeypatch, interrupted_function):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    create_index("old words", max_words=1)
    monkeypatch.setattr(interrupted_function, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        create_index("new words", max_words=1)
    assert Index(tmp_path / "index", verify=True).count_phrase(["old"]) == 1
    assert list_file_names(tmp_path) == ["corpus.txt", "index"]


def test_temporary_files_of_a_killed_build_are_deleted(create_index, tmp_path):
    temp_directory = tmp_path / ".index.building" / "temp"
    temp_directory.mkdir(parents=True)
    (temp_directory / "text").write_bytes(b"\xff" * 64)
    assert create_index("two words", max_words=1).word_count == 2
    assert list_file_names(tmp_path) == ["corpus.txt", "index"]


def test_concurrent_build_is_rejected_and_keeps_the_first_builds_files(create_index, tmp_path):
    with storage.open_atomic_writer(tmp_path / "index") as (writer, temp_directory):
        with pytest.raises(InputError, match="Another build"):
            create_index("words")
        assert temp_directory.is_dir()
        writer.write_manifest(storage.IndexSummary("text", 0, 0, 0, 1, 1, [0]))


def test_directory_that_is_not_an_index_is_not_overwritten(create_index, tmp_path):
    (tmp_path / "index").mkdir()
    (tmp_path / "index" / "index.json").write_text("{}")
    with pytest.raises(InputError, match="not an index"):
        create_index("words")
    with pytest.raises(InputError, match="not an index"):
        Index(tmp_path / "index")
    assert list_file_names(tmp_path / "index") == ["index.json"]


def test_error_names_a_missing_path(tmp_path):
    with pytest.raises(InputError, match="missing does not exist"):
        build_index([tmp_path / "missing"], tmp_path / "index")
    with pytest.raises(InputError, match="missing does not exist"):
        Index(tmp_path / "missing")


def test_missing_truncated_or_modified_file_is_detected_on_opening(create_index):
    directory = create_index("a b c d. A b c d.").directory
    for path in sorted(directory.iterdir()):
        original = path.read_bytes()
        path.unlink()
        for damaged_content in (None, original[:-1], original[:-1] + b"\xfe"):
            if damaged_content is not None:
                path.write_bytes(damaged_content)
            with pytest.raises(InputError, match="is damaged"):
                Index(directory)
        path.write_bytes(original)


def remove_block_checksums(directory):
    """Rewrite the manifest as the first release wrote it, with only one checksum for each file."""
    manifest = json.loads((directory / storage.MANIFEST_FILE).read_bytes())
    (directory / manifest["arrays"].pop("block_crcs")["file"]).unlink()
    for entry in manifest["arrays"].values():
        del entry["blocks"]
    manifest["crc"] = storage._compute_json_crc({key: manifest[key] for key in ("summary", "arrays")})
    (directory / storage.MANIFEST_FILE).write_text(json.dumps(manifest))


def look_up_or_get_error(index, units):
    try:
        return index.find_matches(units, 20_000)
    except InputError as error:
        assert "is damaged" in str(error)  # noqa: PT017
        return error


@pytest.mark.parametrize("has_block_checksums", [True, False])
def test_lookup_in_a_damaged_index_is_right_or_rejected(create_index, monkeypatch, has_block_checksums):
    # With small blocks, a small index has many that neither opening nor an earlier lookup has verified.
    monkeypatch.setattr(storage, "_PARTIAL_CRC_BYTES", 8)
    for module in ("storage", "checked_array"):
        monkeypatch.setattr(f"motjuste.index.{module}.BLOCK_BYTES", 16)
    rng = random.Random(0)
    words = [f"w{int(rng.paretovariate(0.7))}" for _ in range(400)]
    index = create_index(" ".join(words))
    directory = index.directory
    queries = [[None] * length for length in range(1, 5)]
    queries += [[re.compile("w.+7"), None], [None, re.compile("w1."), "w1"]]
    for length in range(1, 5):
        for start in range(0, 390, 65):
            phrase = words[start : start + length]
            queries += [phrase, [None if rng.random() < 0.5 else word for word in phrase]]
    expected = [index.find_matches(units, 20_000) for units in queries]
    assert all(expected)
    # Windows cannot write a mapped file.
    del index
    if not has_block_checksums:
        remove_block_checksums(directory)
    assert [Index(directory).find_matches(units, 20_000) for units in queries] == expected

    error_count = 0
    for path in sorted(directory.glob("*.bin")):
        original = path.read_bytes()
        offset = len(original) // 16 * 8
        for damage in (b"\xff" * 8, bytes(8), original[offset - 8 : offset]):
            if original[offset : offset + 8] == damage or len(original) < 32:
                continue
            path.write_bytes(original[:offset] + damage + original[offset + 8 :])
            with pytest.raises(InputError, match="is damaged"):
                Index(directory, verify=True)
            index = Index(directory)
            for units, expected_matches in zip(queries, expected, strict=True):
                result = look_up_or_get_error(index, units)
                if isinstance(result, InputError):
                    error_count += 1
                else:
                    assert result == expected_matches, (path.name, units)
        path.write_bytes(original)
    assert error_count > 100


def test_lookup_verifies_only_the_blocks_that_it_reads(create_index):
    directory = create_index(" ".join(f"w{number}" for number in range(5000)), max_words=1).directory
    (path,) = directory.glob("*.phrases1.bin")
    original = path.read_bytes()
    path.write_bytes(original[:8000] + bytes(4) + original[8004:])
    assert Index(directory).count_phrase(["w0"]) == 1
    with pytest.raises(InputError, match=r"is damaged: \w+\.phrases1\.bin"):
        Index(directory).find_matches([None], 5000)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_cancels_a_query(tmp_path):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with open_engine(10**9, tmp_path) as engine:
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                engine.execute_sql("CREATE TABLE result AS SELECT max(hash(range)) FROM range(10_000_000_000)")
            assert engine.fetch_row("SELECT count(*) FROM duckdb_tables()") == (0,)
    finally:
        signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize(
    "failing_function", ["motjuste.index.corpus._Spool._flush", "motjuste.index.storage.sync_to_disk"]
)
def test_full_disk_names_the_output_and_keeps_the_old_index(create_index, tmp_path, monkeypatch, failing_function):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    create_index("old words", max_words=1)
    monkeypatch.setattr(failing_function, raise_disk_full)
    with pytest.raises(MotjusteError, match=r"Cannot write \S*index: No space left on device\. .* build again"):
        create_index("new words", max_words=1)
    assert Index(tmp_path / "index", verify=True).count_phrase(["old"]) == 1
    assert list_file_names(tmp_path) == ["corpus.txt", "index"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file name that is not UTF-8")
def test_output_path_that_is_not_utf8_is_rejected(tmp_path):
    (tmp_path / "corpus.txt").write_text("Some words.")
    with pytest.raises(InputError, match="is not valid UTF-8"):
        build_index([tmp_path / "corpus.txt"], tmp_path / "index\udcff")
    assert list_file_names(tmp_path) == ["corpus.txt"]


def test_newer_format_version_is_rejected(tmp_path):
    manifest = {"format": storage.FORMAT_NAME, "version": storage.FORMAT_VERSION + 1}
    (tmp_path / storage.MANIFEST_FILE).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="newer format"):
        Index(tmp_path)


def test_concurrent_lookups_equal_serial_lookups(create_index):
    index = create_index(" ".join(f"the w{number % 70} of w{number % 9}" for number in range(900)))
    queries = [["the", None, "of", None], [None, None, "the"], [None, "of"]] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda units: index.find_matches(units, 600), queries))
    assert all(results)
    assert results == [index.find_matches(units, 600) for units in queries]


def test_lookup_does_not_import_duckdb(create_index):
    code = (
        "import sys; from motjuste.index import Index; "
        "print(Index(sys.argv[1]).count_phrase(['a']), 'duckdb' in sys.modules)"
    )
    directory = create_index("a", max_words=1).directory
    assert subprocess.check_output([sys.executable, "-c", code, directory], text=True).split() == ["1", "False"]


def test_build_and_info_commands_report_the_summary(tmp_path):
    directory = tmp_path / 'it\'s; "quoted" é'
    directory.mkdir()
    (directory / "a.txt").write_text("The dog ran. The dog sat.")
    output = str(directory / "index")
    result = CliRunner().invoke(app, ["build", str(directory), "-o", output, "--max-words", "2", "--memory", "256MiB"])
    assert "Indexed 6 words" in result.output
    assert "Distinct words  4" in CliRunner().invoke(app, ["info", output]).output
    info = json.loads(CliRunner().invoke(app, ["info", output, "--json"]).output)
    assert info.pop("bytes") > 0
    assert info == {
        "version": 1,
        "source": "text",
        "files": 1,
        "words": 6,
        "vocabulary": 4,
        "most_words": 2,
        "min_count": 1,
        "phrases": [5, 5],
    }


def test_build_parameters_in_messages_become_flags():
    message = replace_parameters_with_flags("`output` `counts` `min_count` `max_words` `memory`", ["index", "build"])
    assert message == "--output --counts --min-count --max-words --memory"
