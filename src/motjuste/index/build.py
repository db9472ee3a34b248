"""Build an index: count the n-grams of a corpus, and write their tables and posting lists."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from motjuste.errors import InputError
from motjuste.index.corpus import BATCH_SIZE, Corpus, CountFileCorpus, TextCorpus
from motjuste.index.count_files import MAX_COUNT
from motjuste.index.engine import SqlEngine, open_engine, parse_memory_size
from motjuste.index.reader import MAX_SINGLETON_LENGTH
from motjuste.index.sources import CorpusFiles
from motjuste.index.storage import BOUNDARY_ID, COUNT_DTYPE, IndexSummary, IndexWriter, open_atomic_writer
from motjuste.utils.arrays import IntArray, Tensors
from motjuste.utils.progress import track_progress

MAX_NGRAM_LENGTH = 10


def build_index(
    paths: Sequence[Path],
    output: Path,
    *,
    counts: bool = False,
    min_count: int = 1,
    max_words: int = 5,
    memory: str = "1GB",
    encoding: str | None = None,
) -> IndexSummary:
    """Index running text or, with `counts`, count files. An existing index in `output` is replaced."""
    if not 1 <= max_words <= MAX_NGRAM_LENGTH:
        raise InputError(f"`max_words` must be from 1 to {MAX_NGRAM_LENGTH}, not {max_words}.")
    if not 1 <= min_count <= MAX_COUNT:
        raise InputError(f"`min_count` must be at least 1 and under 2^63, not {min_count}.")
    memory_limit = parse_memory_size(memory)
    files = CorpusFiles(paths, are_counts=counts, encoding=encoding)
    with open_atomic_writer(output) as (writer, temp_directory), open_engine(memory_limit, temp_directory) as engine:
        corpus_class = CountFileCorpus if counts else TextCorpus
        corpus = corpus_class(files, max_words, writer, temp_directory)
        vocabulary_size = len(corpus.term_ids) - corpus.first_word_id
        if not vocabulary_size:
            raise InputError(f"Found no words to index in {', '.join(map(str, paths))}. Check the sources.")
        table_writer = _TableWriter(corpus, engine, writer)
        stores_text = not counts and min_count == 1 and max_words > MAX_SINGLETON_LENGTH
        ngram_counts = []
        for length in track_progress(range(1, max_words + 1), "Counting"):
            if stores_text and length > MAX_SINGLETON_LENGTH:
                # The omitted n-grams occur once each, and are found in the stored text.
                row_count, singleton_count = table_writer.write_ngrams(length, min_count=2)
                ngram_counts.append(row_count + singleton_count)
            else:
                row_count, _ = table_writer.write_ngrams(length, min_count)
                ngram_counts.append(row_count)
        if not any(ngram_counts):
            raise InputError(f"No phrase occurs {min_count:,} times. Lower `min_count`.")
        if stores_text:
            table_writer.write_text()
        summary = IndexSummary(
            source_type="counts" if counts else "text",
            file_count=files.read_count,
            word_count=corpus.word_count,
            vocabulary_size=vocabulary_size,
            max_words=max_words,
            min_count=min_count,
            ngram_counts=ngram_counts,
        )
        writer.write_manifest(summary)
    return summary


class _TableWriter:
    """Writes the arrays that `motjuste.index.tables` reads. In SQL, `term0`, `term1` and so on are term ids."""

    def __init__(self, corpus: Corpus, engine: SqlEngine, writer: IndexWriter) -> None:
        self._corpus = corpus
        self._engine = engine
        self._writer = writer

    def write_ngrams(self, length: int, min_count: int) -> tuple[int, int]:
        """Write the table of the n-grams that occur at least `min_count` times, most frequent first.

        Return its row count, and the total count of the n-grams that it omits.
        """
        columns = _get_term_columns(length)
        total_count = self._create_ranked_table(columns, min_count)
        row_count, stored_count, lowest_count = self._engine.fetch_row(
            "SELECT count(*), coalesce(sum(frequency), 0), coalesce(min(frequency), 0) FROM ranked"
        )
        # Most rows have the lowest count, which is stored only once, at the end.
        for batch in self._engine.iter_batches("ranked", [*columns, "frequency"]):
            frequencies = batch["frequency"]
            self._writer.append_values(f"phrases{length}", np.column_stack([batch[column] for column in columns]))
            self._writer.append_values(f"counts{length}", frequencies[frequencies > lowest_count], COUNT_DTYPE)
        self._writer.append_values(f"counts{length}", [lowest_count], COUNT_DTYPE)
        for position, column in enumerate(columns):
            next_column = columns[(position + 1) % length]
            bigrams = f"(SELECT {column} AS term0, {next_column} AS term1, rowid::UINTEGER AS posting FROM ranked)"
            self._write_posting_lists(f"phrases{length}_by{position}", bigrams)
        self._engine.execute_sql("DROP TABLE ranked")
        return row_count, total_count - stored_count

    def _create_ranked_table(self, columns: Sequence[str], min_count: int) -> int:
        """Count and sort n-grams into the SQL table `ranked`. Return their total count before `min_count` applies."""
        engine = self._engine
        column_list = ", ".join(columns)
        column_definitions = ", ".join(f"{column} UINTEGER" for column in columns)
        engine.execute_sql(f"CREATE TABLE occurrences ({column_definitions}, weight BIGINT)")
        batches = self._corpus.iter_ngram_batches(len(columns))
        engine.insert_batches("occurrences", (_to_columns(rows, counts) for rows, counts in batches))
        aggregate = "sum(weight)" if isinstance(self._corpus, CountFileCorpus) else "count(*)"
        (total_count,) = engine.fetch_row(f"SELECT {aggregate} FROM occurrences")
        engine.execute_sql(
            f"CREATE TABLE counted AS SELECT {column_list}, {aggregate}::BIGINT AS frequency FROM occurrences "
            f"GROUP BY {column_list} HAVING frequency >= {min_count}; DROP TABLE occurrences"
        )
        engine.execute_sql(
            f"CREATE TABLE ranked AS FROM counted ORDER BY frequency DESC, {column_list}; DROP TABLE counted"
        )
        return int(total_count or 0)

    def write_text(self) -> None:
        """Write the running text as term ids, and the posting list of text offsets for each term."""
        self._engine.execute_sql("CREATE TABLE bigrams (term0 UINTEGER, term1 UINTEGER, posting UINTEGER)")
        self._engine.insert_batches("bigrams", self._write_text_batches())
        self._write_posting_lists("text_by", "bigrams")

    def _write_text_batches(self) -> Iterator[Tensors]:
        """Write the text a batch at a time, and yield each batch's bigrams with their offsets in the text."""
        assert isinstance(self._corpus, TextCorpus)
        for batch_index, bigrams in enumerate(self._corpus.iter_window_batches(2)):
            self._writer.append_values("text", bigrams[:, 0])
            offsets = np.flatnonzero(bigrams[:, 0] != BOUNDARY_ID)
            yield _to_columns(bigrams[offsets], None) | {"posting": offsets + batch_index * BATCH_SIZE}

    def _write_posting_lists(self, array_name: str, bigrams: str) -> None:
        """Write the postings of the SQL relation `bigrams`, sorted by bigram, and where each term's list starts."""
        self._engine.execute_sql(
            f"CREATE TABLE postings AS SELECT term0, posting FROM {bigrams} ORDER BY term0, term1, posting"
        )
        list_sizes = np.zeros(len(self._corpus.term_ids), np.int64)
        for batch in self._engine.iter_batches("postings", ["term0", "posting"]):
            self._writer.append_values(array_name, batch["posting"])
            list_sizes += np.bincount(batch["term0"], minlength=len(list_sizes))
        self._writer.append_values(f"{array_name}_starts", np.concatenate([[0], list_sizes.cumsum()]))
        self._engine.execute_sql("DROP TABLE postings")


def _get_term_columns(length: int) -> list[str]:
    return [f"term{position}" for position in range(length)]


def _to_columns(rows: IntArray, counts: IntArray | None) -> Tensors:
    """Convert rows of term ids, and their counts if they have any, to named SQL columns."""
    columns = dict(zip(_get_term_columns(rows.shape[1]), rows.T, strict=True))
    return columns if counts is None else columns | {"weight": counts}
