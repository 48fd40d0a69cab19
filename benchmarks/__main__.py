"""The headline measurements in one run: `python -m benchmarks`."""

from benchmarks import ingest, peers, service

for benchmark in (ingest, peers, service):
    print(f"\n{benchmark.__doc__.splitlines()[0]}\n", flush=True)
    benchmark.main()
