"""Score methods and stored answers on benchmarks.

`runner.evaluate` is the entry point, and `benchmarks.BENCHMARKS` lists the benchmarks. Each task (`substitution`,
`search`) and each data set (`ls07`, `wikitext`, ...) has one module.
"""
