"""Simulate scenes full of things, train the describer on them, and write it as ONNX."""

import argparse
from pathlib import Path

import numpy as np
from torch import Tensor

from rail_det.formats.files import replacing
from rail_det.formats.model import DESCRIBER, SHIPPED
from rail_det.jobs.executors import start_workers
from rail_det.network.describing import train_describer
from rail_det.network.export import load_detector, save_describer
from rail_det.simulate.thing_samples import KINDS, thing_samples

REPORTED_STEPS = 500


def report(step: int, losses: dict[str, Tensor]) -> None:
    if step % REPORTED_STEPS == 0:
        print(step, {name: round(loss.item(), 3) for name, loss in losses.items()}, flush=True)


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=228)
    parser.add_argument("--steps", type=int, default=6400)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--out", type=Path, default=DESCRIBER)
    options = parser.parse_args(args)
    with start_workers(progress=True) as workers:
        scenes = workers.run("Simulating", thing_samples, [(seed,) for seed in range(options.scenes)])
    samples = {name: np.concatenate([scene.pop(name) for scene in scenes]) for name in list(scenes[0])}
    start = load_detector(SHIPPED).verifier.towers
    network = train_describer(samples, len(KINDS), start, options.steps, options.batch, report)
    with replacing(options.out) as draft:
        save_describer(network, draft)


if __name__ == "__main__":
    main()
