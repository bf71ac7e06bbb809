"""Worlds: which shapes, clutter and scanners a simulated line draws from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rail_det.simulate import cabinets, clutter, masts, scanners, signals, vegetation
from rail_det.simulate.shapes import Mesh, Rng


@dataclass(frozen=True)
class Scatter:
    """One kind of clutter and where it stands."""

    build: Callable[[Rng], Mesh]
    per_km: float
    nearest: float  # to the outermost track's centre
    radius: float  # of the ground that it needs
    group: int = 3
    prototypes: int = 4


@dataclass(frozen=True)
class World:
    shafts: dict[masts.Shaft, float]
    signals: dict[signals.Signal, float]
    cabinets: dict[cabinets.Cabinet, float]
    scanners: dict[scanners.ScannerMaker, float]
    clutter: tuple[Scatter, ...]
    tracks: dict[int, float]
    variety: float = 1.0  # 0 keeps to Dutch practice and gentle country
    clutter_amount: float = 1.0
    spans: tuple[float, float] = (45, 70)
    rod_share: float = 0.25  # of the supports
    signals_per_km: float = 3.1
    cabinets_per_km: float = 5.4
    electrified: float = 1.0  # the share of lines


CLUTTER = (
    Scatter(vegetation.broadleaf, 14, 6, 0.8, 8, 3),
    Scatter(vegetation.conifer, 8, 5.5, 0.8, 8, 3),
    Scatter(vegetation.bare_tree, 9, 4.5, 0.4, 6),
    Scatter(vegetation.round_tree, 7, 5.5, 0.6, 5),
    Scatter(vegetation.thicket, 6, 6, 1.0, 5, 3),
    Scatter(vegetation.bush, 22, 3.8, 0.7, 6, 6),
    Scatter(vegetation.clipped_shrub, 4, 4.5, 1.0),
    Scatter(vegetation.weeds, 16, 3.2, 0.0, 6),
    Scatter(clutter.lamp_post, 8, 2.8, 0.4),
    Scatter(clutter.bare_pole, 7, 2.4, 0.3, 4),
    Scatter(clutter.utility_pole, 2.5, 6, 1.0, 2),
    Scatter(clutter.radio_tower, 1.5, 5, 2.0, 2),
    Scatter(clutter.sign_post, 14, 2.3, 0.4, 2, 8),
    Scatter(clutter.billboard, 2, 4.5, 1.5, 2),
    Scatter(clutter.hut, 3.5, 6, 3.0, 2),
    Scatter(clutter.building, 2, 11, 7.0),
    Scatter(clutter.shelter, 1.2, 6, 3.0, 2),
    Scatter(clutter.person, 5, 2.5, 0.3, 4),
    Scatter(clutter.car, 3.5, 6, 2.2, 6),
    Scatter(clutter.bicycles, 2.5, 5, 1.2),
    Scatter(clutter.bin_or_barrel, 3.5, 3.5, 0.35),
    Scatter(clutter.low_box, 7, 2.4, 0.8, 2, 8),
    Scatter(clutter.bench, 1.5, 4, 1.0),
    Scatter(clutter.heap, 4, 4, 1.0),
    Scatter(clutter.wall_stub, 4, 5.5, 1.5),
    Scatter(clutter.crossing_gate, 0.7, 4, 1.0, 2),
)

VARIED = World(
    shafts={
        masts.h_profile: 3,
        masts.lattice: 2.2,
        masts.twin_channel: 1.5,
        masts.tube: 1.2,
        masts.tapered: 1.2,
        masts.rectangular: 0.9,
    },
    signals={
        signals.post_signal: 3,
        signals.ladder_signal: 3.5,
        signals.bracket_signal: 1,
        signals.dwarf_signal: 2,
    },
    cabinets={cabinets.plain_cabinet: 3, cabinets.roofed_cabinet: 3, cabinets.raised_cabinet: 1},
    scanners={scanners.vlp16: 1.5, scanners.multibeam: 4.5, scanners.profiler: 3.2, scanners.roaming: 0.8},
    clutter=CLUTTER,
    tracks={1: 2.5, 2: 5, 3: 1.5, 4: 1},
)

# Like the paper's survey: a Dutch double track, seen by a VLP-16.
DUTCH = replace(
    VARIED,
    shafts={masts.h_profile: 1},
    signals={signals.ladder_signal: 1},
    scanners={scanners.vlp16: 1},
    tracks={2: 1},
    variety=0.0,
    clutter_amount=0.35,
)

# What the shipped model learns from: the varied world, crowded so that every piece teaches something.
TRAINING = replace(
    VARIED,
    clutter_amount=1.7,
    spans=(28, 65),
    rod_share=0.55,
    signals_per_km=24,
    cabinets_per_km=32,
    electrified=0.9,
)

# No mast section, signal, cabinet or scanner of this world is in TRAINING, nor is its added clutter.
HELD_OUT = replace(
    VARIED,
    shafts={masts.octagonal: 1, masts.pierced: 1, masts.stepped: 1},
    signals={signals.searchlight_signal: 1, signals.hooded_signal: 1},
    cabinets={cabinets.vaulted_cabinet: 1, cabinets.vented_cabinet: 1},
    scanners={scanners.rosette: 1, scanners.crossed: 1},
    clutter=(
        *CLUTTER,
        Scatter(vegetation.palm, 5, 5, 0.6),
        Scatter(clutter.flagpole, 3, 4, 0.5),
        Scatter(clutter.cable_drum, 3, 4, 1.0),
        Scatter(clutter.water_tank, 1.5, 6, 1.5, 2),
    ),
    signals_per_km=7,
    cabinets_per_km=10,
)

# A line whose signals and cabinets are unlike any other world's: the case for fine-tuning.
FOREIGN = replace(
    DUTCH,
    shafts={masts.pierced: 1},
    signals={signals.semaphore: 1},
    cabinets={cabinets.drum_cabinet: 1},
    clutter_amount=0.7,
    signals_per_km=8,
    cabinets_per_km=12,
)

WORLDS = {"dutch": DUTCH, "varied": VARIED, "training": TRAINING, "held-out": HELD_OUT, "foreign": FOREIGN}
