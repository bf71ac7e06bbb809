"""Choose a light checkpoint's thresholds on its validation pieces, and write it as ONNX."""

import argparse
from pathlib import Path

from rich.progress import track

from rail_det.detect.models import model_file
from rail_det.evaluation.candidates import choose_thresholds, errors, judge
from rail_det.evaluation.truth import FEWEST_POINTS
from rail_det.formats.dataset import Objects, read_infos, read_points
from rail_det.formats.model import SHIPPED, ModelInfo
from rail_det.network.export import save_model
from rail_det.plugin.trained import TrainedModel
from rail_det.report.text import markdown

# The training world has several times the assets of a real line, so there a false one is under-counted.
COST_OF_FALSE = 3.0


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data", type=Path, default=Path("data/world_more"))
    parser.add_argument("--run", type=int, default=2, help="the run that validates")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    options = parser.parse_args(args)
    model, infos, rows = TrainedModel(model_file(options.checkpoint)), read_infos(options.data), []
    for piece in track([piece for piece in infos["pieces"] if piece["run"] == options.run], "Validating"):
        found = model.find(
            read_points(options.data / piece["points"]), (-36.8, -17.6, 36.8, 17.6), twice=True
        )
        rows += judge(found, Objects.of(piece["instances"]), (30.4, 15), FEWEST_POINTS)
    thresholds = choose_thresholds(rows, COST_OF_FALSE)
    source = "simulated surveys" if infos["simulated"] else "a labelled survey"
    source += ", with real clutter pasted in" if infos.get("clutter") else ""
    save_model(model.model.detector, ModelInfo(thresholds, source), options.out)
    print(
        markdown(errors(rows, thresholds).assign(threshold=thresholds).rename_axis("class").reset_index(), 2)
    )


if __name__ == "__main__":
    main()
