"""Time and peak memory of reading a large text matrix, or a GDC cart, into a cohort.

    python experiments/bench_reading.py --features 20000 --samples 1000
    python experiments/bench_reading.py --features 450000 --samples 800
    python experiments/bench_reading.py --features 60000 --samples 1000 --cart

The cohort is written to a temporary folder and read in a fresh process.
"""

import argparse
import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
import uuid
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


def write_cart(folder: Path, n_features: int, n_samples: int) -> None:
    """Write a GDC cart: STAR counts in a file per sample, the sample sheet and clinical.tsv."""
    rng = np.random.default_rng(0)
    header = (
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\t"
        "stranded_second\ttpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\n"
    )
    for kind in ("unmapped", "multimapping", "noFeature", "ambiguous"):
        header += f"N_{kind}\t\t\t2000000\t2000000\t2000000\t\t\t\n"
    genes = [f"ENSG{i:011}.{i % 17}\tGENE{i}\tprotein_coding\t" for i in range(n_features)]
    values = [
        f"{n}\t{n // 2}\t{n - n // 2}\t{n / 37:.4f}\t{n / 120:.4f}\t{n / 110:.4f}\n"
        for n in rng.lognormal(3, 3, n_features + 100_000).astype(int)
    ]
    sheet = "File ID\tFile Name\tCase ID\tSample ID\tTissue Type\tTumor Descriptor\n"
    clinical = (
        "cases.submitter_id\tdemographic.vital_status\tdemographic.days_to_death\t"
        "diagnoses.days_to_last_follow_up\ttreatments.treatment_type\n"
    )
    for i, start in enumerate(rng.integers(100_000, size=n_samples)):
        id, case, day = str(uuid.UUID(int=i)), f"TCGA-AA-{i:04}", rng.integers(4000)
        path = folder / id / f"{id}.rna_seq.augmented_star_gene_counts.tsv"
        path.parent.mkdir()
        path.write_text(header + "".join(map(str.__add__, genes, values[start:])))
        sheet += f"{id}\t{path.name}\t{case}\t{case}-01A\tTumor\tPrimary\n"
        outcome = f"Dead\t{day}\t'--" if i % 3 else f"Alive\t'--\t{day}"
        clinical += f"{case}\t{outcome}\tRadiation\n{case}\t{outcome}\tPharmaceutical\n"
    (folder / "gdc_sample_sheet.tsv").write_text(sheet)
    (folder / "clinical.tsv").write_text(clinical)


def time_reading(folder: Path) -> None:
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
    parser.add_argument("--cart", action="store_true", help="one file per sample, as from the GDC")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.cart:
            write_cart(Path(folder), args.features, args.samples)
        else:
            write_cohort(Path(folder), args.features, args.samples, args.wide, args.gzip)
        reader = multiprocessing.get_context("spawn").Process(
            target=time_reading, args=(Path(folder),)
        )
        reader.start()
        reader.join()
    sys.exit(reader.exitcode)


if __name__ == "__main__":
    main()
