import pytest

from motjuste.index import Index
from motjuste.index.build import build_index


@pytest.fixture
def create_index(tmp_path):
    """Write text or bytes to one file, and return its index, which is in `tmp_path / "index"`."""

    def write_and_index(content, file_name="corpus.txt", max_words=4, **options):
        source_path = tmp_path / file_name
        source_path.write_bytes(content.encode() if isinstance(content, str) else content)
        build_index([source_path], tmp_path / "index", max_words=max_words, **options)
        return Index(tmp_path / "index")

    return write_and_index
