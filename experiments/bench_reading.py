"""Time and peak memory of reading a large text matrix into a cohort.

    python experiments/bench_reading.py --features 20000 --samples 1000
    python experiments/bench_reading.py --features 450000 --samples 800

The cohort is written to a temporary folder and read in a fresh process.
"""

import argparse
import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from survproto.data.sources import load


def write_cohort(folder: Path, n_features: int, n_samples: int, wide: bool, packed: bool) -> None:
    """Write values with four decimals and 1% of gaps, and one feature twice."""
    rng = np.random.default_rng(0)
    patients = [f"TCGA-AA-{i:04}" for i in range(n_samples)]
    outcomes = "".join(f"{id},{rng.integers(4000)},{rng.integers(2)}\n" for id in patients)
    (folder / "survival.csv").write_text(f"patient,time,event\n{outcomes}")
    samples = [f"{id}-01" for id in patients]
    features = [f"cg{i % (n_features - 1):08}" for i in range(n_features)]
    rows, columns = (samples, features) if wide else (features, samples)
    cells = [f"{x:.4f}" if x > 0.01 else "NA" for x in rng.random(len(columns) + 100_000)]
    path = folder / ("mrna.tsv.gz" if packed else "mrna.tsv")
    with gzip.open(path, "wt", compresslevel=1) if packed else path.open("w") as file:
        file.write("\t".join(["sample", *columns]) + "\n")
        for row, start in zip(rows, rng.integers(100_000, size=len(rows)), strict=True):
            file.write("\t".join([row, *cells[start : start + len(columns)]]) + "\n")


def measure(folder: Path) -> None:
    """Read the cohort, and print what that took. Peak memory is that of the whole process."""
    wall, cpu = time.perf_counter(), time.process_time()
    values = load(path=folder).views["mrna"].values
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(
        f"{values.shape[0]} samples x {values.shape[1]} features: {wall:.1f} s ({cpu:.1f} s of "
        f"CPU), peak {peak / 1e6:.0f} MB, {peak / values.nbytes:.2f} times the float32 size"
    )


def main() -> None:
    """Run the benchmark that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--wide", action="store_true", help="one row per sample")
    parser.add_argument("--gzip", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_cohort(Path(folder), args.features, args.samples, args.wide, args.gzip)
        reader = multiprocessing.get_context("spawn").Process(target=measure, args=(Path(folder),))
        reader.start()
        reader.join()
    sys.exit(reader.exitcode)


if __name__ == "__main__":
    main()
