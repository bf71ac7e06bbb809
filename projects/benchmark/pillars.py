"""Set a pillar model's checkpoint, in MMDetection3D, against its ONNX files: mAP and time on the test pieces."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from rail_det.formats.model import checkpoint_file
from rail_det.plugin.converting import convert, labelled_pieces, onnx_finder, tried
from rail_det.plugin.trained import boxes_in, read_checkpoint
from rail_det.report.text import markdown


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--out", type=Path, default=Path("out/benchmark"))
    options = parser.parse_args(args)
    checkpoint = read_checkpoint(checkpoint_file(options.checkpoint))
    finders = {"MMDetection3D": partial(boxes_in, checkpoint.model)}
    for name, exact in (("exact", True), ("default", False)):
        done = convert(options.checkpoint, options.out / f"{name}.onnx", exact=exact)
        finders[f"ONNX, {name}: {done.kind}"] = partial(onnx_finder(done.model))
    pieces = labelled_pieces(checkpoint, "test_dataloader", None)
    table = pd.DataFrame(tried(name, find, pieces, checkpoint.info, False) for name, find in finders.items())
    print(markdown(table.assign(**{"times as fast": table["s/piece"][0] / table["s/piece"]}), 2))


if __name__ == "__main__":
    main()
