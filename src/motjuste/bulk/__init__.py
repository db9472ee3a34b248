"""Process files of records, for `motjuste batch` and `motjuste augment`. Start reading at `runner.run_worker`."""
