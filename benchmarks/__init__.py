"""Speed, memory and quality, each beside its reference in one run. See docs/benchmarks.md."""
