"""Worlds: which shapes, clutter and scanners a simulated line draws from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.simulate import assemblies, cabinets, clutter, poles, scanners, shafts, signals, vegetation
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
    steady: bool = False  # whether every line has about so many, each standing alone


@dataclass(frozen=True)
class World:
    shafts: dict[shafts.Shaft, float]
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
    row_share: float = 0.4  # of the places with a cabinet, where several stand
    stations_per_km: float = 0.8
    overgrown: float = 0.15  # the share of lines
    electrified: float = 1.0  # the share of lines
    detailed_wires: bool = True  # twin wires, overlaps, low bridges, and shorter spans on curves
    labelled: dict[str, str] = field(default_factory=dict)  # the class of some clutter, by its shape's name

    @property
    def catalogue(self) -> Catalogue:
        return CATALOGUE.with_names(self.labelled.values())


CLUTTER = (
    Scatter(vegetation.broadleaf, 14, 6, 0.8, 8, 3),
    Scatter(vegetation.conifer, 8, 5.5, 0.8, 8, 3),
    Scatter(vegetation.bare_tree, 9, 4.5, 0.4, 6),
    Scatter(vegetation.round_tree, 7, 5.5, 0.6, 5),
    Scatter(vegetation.thicket, 6, 6, 1.0, 5, 3),
    Scatter(vegetation.bush, 22, 3.8, 0.7, 6, 6),
    Scatter(vegetation.clipped_shrub, 4, 4.5, 1.0),
    Scatter(vegetation.weeds, 16, 3.2, 0.0, 6),
    Scatter(poles.lamp_post, 8, 2.8, 0.4),
    Scatter(poles.bare_pole, 7, 2.4, 0.3, 4),
    Scatter(poles.utility_pole, 2.5, 6, 1.0, 2),
    Scatter(poles.radio_tower, 1.5, 5, 2.0, 2),
    Scatter(poles.sign_post, 14, 2.3, 0.4, 2, 8),
    Scatter(poles.telephone, 4, 2.3, 0.3, 2, 8),
    Scatter(poles.marker, 6, 1.8, 0.2, 3, 8),
    Scatter(poles.camera_post, 2, 2.8, 0.4, 2),
    Scatter(poles.billboard, 2, 4.5, 1.5, 2),
    Scatter(clutter.hut, 3.5, 6, 3.0, 2),
    Scatter(clutter.building, 2, 11, 7.0),
    Scatter(clutter.shelter, 1.2, 6, 3.0, 2),
    Scatter(clutter.person, 6, 2.0, 0.3, 4),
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
        shafts.h_profile: 3,
        shafts.lattice: 2.2,
        shafts.tower: 1.2,
        shafts.three_legged: 0.3,
        shafts.twin_channel: 1.3,
        shafts.ladder: 1.7,
        shafts.concrete_i: 0.5,
        shafts.tube: 1.2,
        shafts.tapered: 1.2,
        shafts.rectangular: 0.9,
    },
    signals={
        signals.post_signal: 4,
        signals.ladder_signal: 2.7,
        signals.bracket_signal: 1,
        signals.searchlight_signal: 0.8,
        signals.dwarf_signal: 1.4,
    },
    cabinets={cabinets.plain_cabinet: 3, cabinets.roofed_cabinet: 3, cabinets.raised_cabinet: 1},
    scanners={
        scanners.vlp16: 1.7,
        scanners.multibeam: 3.4,
        scanners.profiler: 3.3,
        scanners.roaming: 0.6,
        scanners.airborne: 1.0,
    },
    clutter=CLUTTER,
    tracks={1: 2.5, 2: 5, 3: 1.5, 4: 1},
)

# Like the paper's survey: a Dutch double track, seen by a VLP-16.
DUTCH = replace(
    VARIED,
    shafts={shafts.h_profile: 1},
    signals={signals.ladder_signal: 1},
    scanners={scanners.vlp16: 1},
    tracks={2: 1},
    variety=0.0,
    clutter_amount=0.35,
    stations_per_km=0.12,
    overgrown=0.0,
)

# What the shipped model learns from: the varied world, crowded so that every piece teaches something.
TRAINING = replace(
    VARIED,
    clutter_amount=1.7,
    tracks={1: 2.5, 2: 5, 3: 1.5, 4: 1, 6: 0.3},
    stations_per_km=1.4,
    overgrown=0.25,
    spans=(22, 60),
    rod_share=0.55,
    signals_per_km=28,
    cabinets_per_km=36,
    electrified=0.9,
    detailed_wires=False,
)

# What a fine-tune rehearses. Its clutter is labelled, so that a user's class can borrow the kind that is like it.
REHEARSAL = replace(
    TRAINING, labelled={one.build.__name__: f"simulated_{one.build.__name__}" for one in CLUTTER}
)

# What the describer learns from: all kinds of clutter close together, each thing of its own design, and made-up things.
_THINGS = (
    *(
        replace(one, per_km=40 if one.build.__module__ == poles.__name__ and one.radius < 1 else 14)
        for one in CLUTTER
        if one.build.__module__ != vegetation.__name__ and one.radius < 5
    ),
    Scatter(clutter.ticket_machine, 14, 3, 0.7),
    Scatter(clutter.poster_case, 14, 3, 0.7),
    Scatter(assemblies.assembly, 330, 2.4, 1.0),
)
THINGS = replace(
    TRAINING,
    clutter=(
        *(one for one in CLUTTER if one.build not in {own.build for own in _THINGS}),
        *(replace(one, prototypes=1000, steady=True) for one in _THINGS),
    ),
    clutter_amount=1.0,
    overgrown=0.12,
    stations_per_km=0.8,
    # Displays are named only so that they can be left out.
    labelled={
        one.__name__: one.__name__ for one in (*(own.build for own in (*CLUTTER, *_THINGS)), poles.display)
    },
)

# What the detector also learns from: rows of cabinets and low signals, among the things that look most like them.
_LOOKALIKES = (
    *(clutter.wall_stub, clutter.bin_or_barrel, clutter.low_box, clutter.hut, clutter.heap, clutter.person),
    *(vegetation.clipped_shrub, poles.telephone, poles.marker),
)
ROWS = replace(
    TRAINING,
    signals=TRAINING.signals | {signals.dwarf_signal: 3.5},
    clutter=tuple(
        replace(one, per_km=4 * one.per_km) if one.build in _LOOKALIKES else one for one in CLUTTER
    ),
    clutter_amount=1.2,
    signals_per_km=36,
    cabinets_per_km=70,
    row_share=0.65,
)

# What the measurer also learns from: masts close together, with more kinds of section, and little else.
MASTS = replace(
    TRAINING,
    shafts=TRAINING.shafts | {shafts.built_up: 3.5},
    scanners={
        scanners.vlp16: 2.5,
        scanners.multibeam: 2.5,
        scanners.profiler: 3,
        scanners.square_profiler: 1.5,
    },
    clutter_amount=0.3,
    overgrown=0.1,
    spans=(10, 14),
    rod_share=0.1,
    signals_per_km=8,
    cabinets_per_km=8,
)

# No mast section, signal, cabinet or scanner of this world is in TRAINING, nor is its added clutter.
HELD_OUT = replace(
    VARIED,
    shafts={
        shafts.octagonal: 1,
        shafts.pierced: 1,
        shafts.stepped: 1,
        shafts.cruciform: 1,
        shafts.coupled_tubes: 1,
    },
    signals={signals.hooded_signal: 1, signals.junction_signal: 1, signals.goose_neck_signal: 1},
    cabinets={cabinets.vaulted_cabinet: 1, cabinets.vented_cabinet: 1},
    scanners={scanners.rosette: 1, scanners.crossed: 1},
    clutter=(
        *CLUTTER,
        Scatter(vegetation.palm, 5, 5, 0.6),
        Scatter(poles.flagpole, 3, 4, 0.5),
        Scatter(clutter.cable_drum, 3, 4, 1.0),
        Scatter(clutter.water_tank, 1.5, 6, 1.5, 2),
    ),
    stations_per_km=1.5,
    signals_per_km=7,
    cabinets_per_km=10,
)

# What the measurer's radii are calibrated on: the held-out families, crowded, as familiar scanners see them too.
CALIBRATION = replace(
    TRAINING,
    shafts=HELD_OUT.shafts,
    signals=HELD_OUT.signals,
    cabinets=HELD_OUT.cabinets,
    scanners=HELD_OUT.scanners | {scanners.vlp16: 1, scanners.profiler: 1},
)

# A line whose signals and cabinets are unlike any other world's: the case for fine-tuning.
FOREIGN = replace(
    DUTCH,
    shafts={shafts.pierced: 1},
    signals={signals.semaphore: 1},
    cabinets={cabinets.drum_cabinet: 1},
    clutter_amount=0.7,
    signals_per_km=8,
    cabinets_per_km=12,
)

# The case for users' own classes: a line whose furniture is labelled, each thing of its own design.
# REHEARSAL has the first two kinds. It has no cable drums, and displays only as unlabelled things on platforms.
_FURNITURE = (
    Scatter(poles.lamp_post, 14, 2.8, 0.8, prototypes=1000, steady=True),
    Scatter(poles.sign_post, 14, 2.3, 0.8, prototypes=1000, steady=True),
    Scatter(poles.display, 14, 2.8, 0.8, prototypes=1000, steady=True),
    Scatter(clutter.cable_drum, 14, 4, 1.2, prototypes=1000, steady=True),
)
FURNISHED = replace(
    DUTCH,
    clutter=(*_FURNITURE, *(one for one in CLUTTER if one.build not in {own.build for own in _FURNITURE})),
    clutter_amount=0.7,
    stations_per_km=0,
    labelled={
        "lamp_post": "lamp_post",
        "sign_post": "sign",
        "display": "display",
        "cable_drum": "cable_drum",
    },
)

WORLDS = {
    "dutch": DUTCH,
    "varied": VARIED,
    "training": TRAINING,
    "held-out": HELD_OUT,
    "foreign": FOREIGN,
    "furnished": FURNISHED,
}
