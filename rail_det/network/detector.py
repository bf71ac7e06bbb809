"""The default detector: both networks, and the losses that train them together."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import Grid, decode
from rail_det.encoding.trackside import Trackside
from rail_det.encoding.views import SIGHTS, Sight, Viewer
from rail_det.formats.dataset import Objects
from rail_det.network.augment import LabelledPiece
from rail_det.network.layers import Described, Proposer, Verifier
from rail_det.network.targets import UNSURE, map_targets, verdict_targets

TRAINING_GRID = Grid.over(-28.8, -16, 28.8, 16)  # pieces are shifted about under it
_PER_PIECE = 22  # candidates that the verifier learns from; a fixed number keeps its kernels cached
_MOST_PEAKS, _LEAST_HEAT = 40, 1e-4  # of the false peaks that its negatives are drawn from
_EASIER = 3  # negatives of a piece that are drawn at random, and not for being the hardest
_JITTER_M, _JITTER_FACTORS = 0.1, (1, 1, 2.5)  # of a positive about its foot
_GROUND_JITTER_M = 0.08
_LABEL_SMOOTHING, _VERIFIER_WEIGHT = 0.01, 3
ADDED_ODDS = "verifier.added.odds.2"  # the last layer for added classes
_NEW_CLASS_HANDICAP = 1.0  # of its heat's logit, under the mean of the known classes
_NEW_CLASS_LOGIT = -3.0  # of its verdict


class Detector(nn.Module):
    def __init__(self, catalogue: Catalogue, bfloat16: bool = False, added: int = 0) -> None:
        """``bfloat16`` trains about twice as fast on processors that have it, and slower on the others.

        ``added`` is how many of the classes came by ``with_classes``.
        """
        super().__init__()
        self.catalogue, self.added = catalogue, added
        self.proposer, self.verifier = Proposer(len(catalogue)), Verifier(len(catalogue), added)
        self.to(memory_format=torch.channels_last)
        self.bfloat16 = bfloat16
        self.rng = np.random.default_rng(torch.initial_seed())

    def forward(self, occupancy: Tensor, views: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Both networks side by side, which is how one ONNX file holds them."""
        return self.proposer(occupancy.float()), self.verifier(views.float(), evidence)

    def load_weights(self, weights: Mapping[str, Tensor]) -> list[str]:
        """Returns the names of those that are lacking. A version 1 model has none for the track's evidence."""
        absent = self.load_state_dict(weights, strict=False).missing_keys
        return [key for key in absent if not key.endswith(("num_batches_tracked", "evidence.weight"))]

    @property
    def sights(self) -> tuple[Sight, ...]:
        return SIGHTS[: 1 + bool(self.added)]

    def with_classes(self, catalogue: Catalogue, described: Described) -> "Detector":
        """A copy for a catalogue that starts with this one's classes. The new ones start as unlikely everywhere.

        An added verifier starts from ``described``, if there is none yet.
        """
        known, more = len(self.catalogue), len(catalogue) - len(self.catalogue)
        if not more:
            return self
        wider = Detector(catalogue, self.bfloat16, self.added + more)
        fresh = wider.state_dict() | described.state_dict(prefix="verifier.added.described.")
        fresh[f"{ADDED_ODDS}.bias"].fill_(_NEW_CLASS_LOGIT)
        weights = fresh | self.state_dict()
        for part, handicap in (("weight", 0), ("bias", _NEW_CLASS_HANDICAP)):
            heat, odds = weights[f"proposer.head.{part}"], f"{ADDED_ODDS}.{part}"
            new_heat = heat[:known].mean(dim=0, keepdim=True) - handicap
            weights[f"proposer.head.{part}"] = torch.cat([heat[:known], *[new_heat] * more, heat[known:]])
            weights[odds] = torch.cat([weights[odds][: self.added], fresh[odds][self.added :]])
        wider.load_state_dict(weights)
        return wider.train(self.training)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.proposer.head.weight.device)

    def _run(self, network: nn.Module, *arrays: np.ndarray) -> Tensor:
        halved = self.bfloat16 and self.training
        tensors = [self._tensor(array).to(torch.bfloat16 if halved else torch.float32) for array in arrays]
        with torch.autocast(tensors[0].device.type, torch.bfloat16, enabled=halved):
            return network(*tensors).float()

    @torch.no_grad()
    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        return self._run(self.proposer, occupancy[None])[0].cpu().numpy()

    @torch.no_grad()
    def run_verifier(self, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return self._run(self.verifier, views, evidence).cpu().numpy()

    def losses(
        self,
        pieces: Sequence[LabelledPiece],
        leniency: np.ndarray | None = None,
        candidates: int = _PER_PIECE,
        rng: np.random.Generator | None = None,
    ) -> dict[str, Tensor]:
        """The verifier learns from the proposer's own peaks, so its negatives are always the hardest.

        ``leniency`` is shaped (pieces, classes), for classes that a piece may hold without labels. At 1, to call its
        background such a class is no error. Under 1 it is a small one, however sure the call.
        """
        grid, heats = TRAINING_GRID, len(self.catalogue)
        maps = self._run(self.proposer, np.stack([grid.occupancy(piece.points) for piece in pieces]))
        targets = [map_targets(piece.objects, grid, self.catalogue) for piece in pieces]
        wanted, weights = (self._tensor(np.stack(arrays)) for arrays in zip(*targets, strict=True))
        if leniency is not None:
            weights[:, :heats] *= self._tensor(leniency == 0)[..., None, None] | (wanted[:, :heats] > 0)
        count = (wanted[:, :heats] == 1).sum().clamp(min=len(pieces))
        losses = {
            "loss_heat": (_focal(maps[:, :heats], wanted[:, :heats]) * weights[:, :heats]).sum() / count,
            "loss_box": ((maps[:, heats:] - wanted[:, heats:]).abs() * weights[:, heats:]).sum() / count,
        }
        samples = [
            self._verifier_samples(*piece, own, candidates, rng or self.rng)
            for piece, own in zip(pieces, maps.detach().cpu().numpy(), strict=True)
        ]
        views, evidence, labels, to_feet = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
        verdicts, classes = self._run(self.verifier, views, evidence), self._tensor(labels)
        logits = verdicts[:, :-2]
        if leniency is not None:
            logits = _lenient(
                logits, self._tensor(leniency.repeat(candidates, axis=0) * (labels == 0)[:, None])
            )
        errors = functional.cross_entropy(
            logits, classes, ignore_index=UNSURE, label_smoothing=_LABEL_SMOOTHING, reduction="sum"
        )
        misses = (verdicts[:, -2:] - self._tensor(to_feet)).abs().sum(dim=1) * (classes > 0)
        return losses | {
            "loss_verdict": _VERIFIER_WEIGHT * errors / len(labels),
            "loss_foot": _VERIFIER_WEIGHT * misses.float().mean(),
        }

    def _verifier_samples(
        self,
        points: np.ndarray,
        objects: Objects,
        trackside: Trackside,
        maps: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, ...]:
        """Views and targets for the assets of a piece and for its hardest negatives."""
        grid = TRAINING_GRID
        in_view = ~objects.ignored & (np.abs(objects.feet[:, :2]) < [-grid.left, -grid.bottom]).all(axis=1)
        assets = rng.permutation(objects.feet[in_view])[: count // 2]
        assets += rng.normal(0, _JITTER_M, assets.shape) * rng.choice(_JITTER_FACTORS, (len(assets), 1))
        peaks = decode(maps, grid, _LEAST_HEAT, _MOST_PEAKS + len(objects.labels)).feet
        peaks = peaks[verdict_targets(objects, peaks, self.catalogue)[0] == 0]
        hardest = count - len(assets) - _EASIER
        anywhere = rng.uniform(-1, 1, (count, 3)) * [-grid.left, -grid.bottom, 0]
        places = np.vstack([assets, peaks[:hardest], rng.permutation(peaks[hardest:]), anywhere])[:count]
        viewer = Viewer(points)
        places[:, 2] = viewer.ground_under(places) + rng.normal(0, _GROUND_JITTER_M, len(places))
        labels, to_feet = verdict_targets(objects, places, self.catalogue)
        in_sites = (trackside.sites(places).rotations[:, :2, :2] @ to_feet[..., None])[..., 0]
        return *viewer.views(places, trackside, self.sights), labels, in_sites


def _lenient(logits: Tensor, shares: Tensor) -> Tensor:
    """With these shares of each class's probability handed to the background."""
    shares = shares.float().clamp(max=1 - _LABEL_SMOOTHING)
    background = torch.cat([logits[:, :1], logits[:, 1:] + shares.log()], dim=1).logsumexp(
        dim=1, keepdim=True
    )
    return torch.cat([background, logits[:, 1:] + (1 - shares).log()], dim=1)


def _focal(logits: Tensor, wanted: Tensor) -> Tensor:
    """The focal loss for heat maps, which goes easy on cells near a peak."""
    chance, miss = torch.sigmoid(logits), functional.softplus(logits)
    return torch.where(
        wanted == 1,
        (1 - chance).square() * (miss - logits),
        (1 - wanted).square().square() * chance.square() * miss,
    )
