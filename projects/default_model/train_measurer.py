"""Train the measurer on run 1 of the simulated dataset, calibrate it on run 3, and write it as ONNX."""

import argparse
from pathlib import Path

import pandas as pd

from rail_det.formats.files import replacing
from rail_det.formats.model import MEASURER
from rail_det.measure.calibration import errors_of, widening_for
from rail_det.measure.closeups import FITS
from rail_det.measure.feet import Widening, load_measurer, stored_widening
from rail_det.measure.samples import FootSample, read_samples
from rail_det.network.export import load_measurer_network, save_measurer
from rail_det.network.measuring import train_measurer
from rail_det.report.text import markdown
from rail_det.simulate.training_set import feet_file

REPORTED_STEPS = 500


def samples_of(folder: Path, run: int) -> list[FootSample]:
    pattern = feet_file(folder, run, "*")
    return [sample for path in sorted(pattern.parent.glob(pattern.name)) for sample in read_samples(path)]


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/world"))
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--float32", action="store_true", help="for a processor without bfloat16")
    parser.add_argument("--out", type=Path, default=MEASURER)
    parser.add_argument("--go-on", action="store_true", help="start from --out, and learn from run 4 too")
    options = parser.parse_args(args)
    history = list[dict[str, float]]()

    def report(losses: dict[str, float]) -> None:
        history.append(losses)
        if len(history) % REPORTED_STEPS == 0:
            print(len(history), pd.DataFrame(history[-REPORTED_STEPS:]).mean().round(3).to_dict(), flush=True)

    samples, start = samples_of(options.data, 1), None
    if options.go_on:
        samples, start = samples + samples_of(options.data, 4), load_measurer_network(options.out)
    network = train_measurer(samples, options.steps, not options.float32, report, start)
    with replacing(options.out) as draft:
        save_measurer(network, stored_widening(dict.fromkeys(FITS, Widening())), draft)
        errors = errors_of(load_measurer(draft), samples_of(options.data, 3))
        widening = {fit: widening_for(errors[errors["fit"] == fit]) for fit in FITS}
        save_measurer(network, stored_widening(widening), draft)
    print(markdown(pd.DataFrame(widening.values(), widening).rename_axis("fit").reset_index(), 2))


if __name__ == "__main__":
    main()
