"""Measures onnxslim-cpp and its peers on real models. bench/run installs what this needs and starts it."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import measure
import page
import scaling
import zoo


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    names = [model.name for model in zoo.MODELS]
    parser.add_argument("--only", nargs="+", choices=names, metavar="MODEL", help="print these, and write no page")
    parser.add_argument("--fetch", action="store_true", help="only get the models")
    parser.add_argument("--synthetic-gb", type=int, default=32, help="the disk must have twice this much room")
    options = parser.parse_args()

    work = options.work.resolve()
    sources = [(model, zoo.fetch(model, work)) for model in zoo.MODELS if model.name in (options.only or names)]
    if options.fetch:
        return
    results: page.Results = {}
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch = Path(folder)
        for model, source in sources:
            results[model.name] = measure.measure_model(model, source, scratch)
            print(f"{model.name}\n{page.model_table(results[model.name])}", flush=True)
        if options.only:
            return
        growth = scaling.measure_growth(scratch)
        synthetic = measure.measure_synthetic(options.synthetic_gb, scratch)
    page.write(results, synthetic, growth)
    print(page.summary(results))


if __name__ == "__main__":
    main()
