import json
from itertools import islice, product

import pytest

from motjuste import Augmented, Change
from motjuste.bulk.readers import open_source
from motjuste.bulk.runner import run_worker
from motjuste.bulk.workers import Augmenting

SUBJECTS = ["The tired clerk", "An angry farmer", "Our old friend", "A clever child", "The famous author"]
VERBS = ["bought", "needed", "found", "described", "rejected"]
OBJECTS = ["an enormous house", "a cheap car", "the difficult task", "an odd story"]


class StubWorker(Augmenting):
    """Replaces the first `big` with `huge`, without a model."""

    def _augment_group(self, requests):
        results = []
        for request in requests:
            start = request["text"].find("big")
            edits = [Change(start, start + 3, "huge", "big", 0.5)] if start >= 0 else []
            results.append([Augmented.from_edits(request["text"], edits).to_json()])
        return results


@pytest.fixture
def process_data(tmp_path):
    """Write `data` unless it is None, run a StubWorker on it, and return the output path."""

    def run(input_name, data, output_name, **options):
        if data is not None:
            (tmp_path / input_name).write_bytes(data if isinstance(data, bytes) else data.encode())
        run_worker(StubWorker(), tmp_path / input_name, tmp_path / output_name, workers=1, **options)
        return tmp_path / output_name

    return run


@pytest.fixture
def read_records(tmp_path):
    """Write `data` unless it is None, and return its records. An unreadable record is returned as its output."""

    def read(name, data=None, format_=None, column=None):
        if data is not None:
            (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        records = open_source(tmp_path / name, format_, Augmenting(column)).records
        return [record if isinstance(record, dict) else record.fields | {"error": record.message} for record in records]

    return read


@pytest.fixture
def write_input_records(tmp_path):
    """Write up to 100 distinct records to `in.jsonl`, and return them. Padding makes a few of them fill a chunk."""

    def write(record_count, padding_length=3000):
        sentences = islice(product(SUBJECTS, VERBS, OBJECTS), record_count)
        records = [
            {"id": index, "text": " ".join(phrases) + ".", "padding": "x" * padding_length}
            for index, phrases in enumerate(sentences)
        ]
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return records

    return write


@pytest.fixture
def process_file(tmp_path, suggester):
    """Call `run_worker` in this process, on files in `tmp_path`, and return the output path."""

    def run(input_name, output_name, worker=None, *, workers=1, **options):
        worker = worker or Augmenting(rate=0.5, min_score=0.2)
        run_worker(worker, tmp_path / input_name, tmp_path / output_name, workers=workers, **options)
        return tmp_path / output_name

    return run
