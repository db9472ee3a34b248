"""Run the pipeline on many sentences, so that they share forward passes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from threading import Lock

from motjuste.models.runtime import get_thread_count
from motjuste.substitution.encoding import EncodedSentence
from motjuste.substitution.pipeline import SubstitutionPipeline
from motjuste.text.normalization import NormalizedSentence
from motjuste.utils.cancellation import CANCELLATION_HOOK, iter_cancelable

_MAX_PENDING_JOBS = 512
_MIN_JOBS_FOR_THREADS = 64
_MAX_THREADS = 4


@dataclass(frozen=True, slots=True)
class SentenceJob[Arguments]:
    pipeline: SubstitutionPipeline
    sentence: NormalizedSentence
    arguments: Arguments


type JobHandler[Arguments, Result] = Callable[
    [SubstitutionPipeline, NormalizedSentence, EncodedSentence, Arguments], Result
]


def run_jobs[Arguments, Result](
    handler: JobHandler[Arguments, Result], jobs: Iterable[SentenceJob[Arguments]]
) -> list[Result]:
    """Encode each job's sentence, call `handler` on it, and return the results in order."""
    groups = batched(iter_cancelable(jobs), _MAX_PENDING_JOBS, strict=False)
    return [result for group in groups for result in _run_group(handler, group)]


def _run_group[Arguments, Result](
    handler: JobHandler[Arguments, Result], jobs: Sequence[SentenceJob[Arguments]]
) -> list[Result]:
    """With many jobs, each thread encodes its own batches. Handlers run one at a time, since they hold the GIL."""
    # A server's request stays on its own thread, which the server can pause, and loads no second copy of the weights.
    is_parallel = len(jobs) >= _MIN_JOBS_FOR_THREADS and CANCELLATION_HOOK.get() is None
    thread_count = min(get_thread_count(), _MAX_THREADS) if is_parallel else 1
    results: dict[int, Result] = {}
    handler_lock = Lock()

    def run_batch(indices: list[int]) -> None:
        pipeline = jobs[indices[0]].pipeline
        batch = pipeline.encode([jobs[index].sentence.text for index in indices], single_threaded=thread_count > 1)
        with handler_lock:
            for index, encoded in iter_cancelable(zip(indices, batch, strict=True)):
                results[index] = handler(pipeline, jobs[index].sentence, encoded, jobs[index].arguments)

    if thread_count == 1:
        for indices in iter_cancelable(_iter_batches(jobs)):
            run_batch(indices)
    else:
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(run_batch, list(_iter_batches(jobs))))
    return [results[index] for index in range(len(jobs))]


def _iter_batches[Arguments](jobs: Sequence[SentenceJob[Arguments]]) -> Iterator[list[int]]:
    """Yield lists of indices into `jobs`. The jobs of one list have the same pipeline and token count."""
    indices_by_pipeline = defaultdict(list)
    for index, job in enumerate(jobs):
        indices_by_pipeline[job.pipeline].append(index)
    for pipeline, indices in indices_by_pipeline.items():
        sentences = iter_cancelable(jobs[index].sentence.text for index in indices)
        for batch in pipeline.method.tagger.encoder.batch_sentences(sentences):
            yield [indices[position] for position in batch]
