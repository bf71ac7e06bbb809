"""Choose a light checkpoint's thresholds on its validation pieces, and write it as ONNX."""

import argparse
from pathlib import Path

import numpy as np
from rich.progress import track

from rail_det.encoding.candidates import NetworksModel, find
from rail_det.encoding.trackside import Trackside
from rail_det.evaluation.candidates import choose_thresholds, errors, judge
from rail_det.evaluation.truth import FEWEST_POINTS
from rail_det.formats.dataset import Objects, read_dataset, read_points, with_classes
from rail_det.formats.files import replacing
from rail_det.formats.model import SHIPPED, ModelInfo, model_file
from rail_det.network.detector import Detector
from rail_det.network.export import save_model
from rail_det.plugin.models import WINDOW_M
from rail_det.plugin.trained import load_checkpoint
from rail_det.prepare.cutters import CORE_LENGTH_M
from rail_det.report.text import markdown

# The training world has about so many times as many of each class, for its clutter, as a real line has.
# So there a false one is under-counted by as much.
COST_OF_FALSE = {"mast": 1, "tension_rod": 2, "signal": 5, "relay_cabinet": 4}


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data", type=Path, default=Path("data/world"))
    parser.add_argument("--run", type=int, default=2, help="the run that validates")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    options = parser.parse_args(args)
    model, rows = load_checkpoint(model_file(options.checkpoint)), []
    if not isinstance(model, NetworksModel) or not isinstance(model.networks, Detector):
        parser.error("only a checkpoint of the light model can be written as ONNX")
    catalogue = model.info.catalogue
    dataset = with_classes(read_dataset(options.data), catalogue)
    for piece in track([piece for piece in dataset.pieces if piece["run"] == options.run], "Validating"):
        trackside = Trackside.of_stored(piece["tracks"], np.array(piece["map_from_piece"]))
        found = find(model.networks, read_points(options.data / piece["points"]), trackside, WINDOW_M)
        rows += judge(
            found, Objects.of(piece["instances"]), catalogue, (CORE_LENGTH_M / 2, 15), FEWEST_POINTS
        )
    thresholds = choose_thresholds(rows, catalogue, COST_OF_FALSE)
    source = "simulated surveys" if dataset.simulated else "a labelled survey"
    source += ", with real clutter pasted in" if dataset.clutter else ""
    with replacing(options.out) as draft:
        save_model(model.networks, ModelInfo(catalogue, model.info.recipe, thresholds, source), draft)
    print(
        markdown(
            errors(rows, thresholds).assign(threshold=thresholds.values()).rename_axis("class").reset_index(),
            2,
        )
    )


if __name__ == "__main__":
    main()
