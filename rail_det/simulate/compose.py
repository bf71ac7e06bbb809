"""Put a scene together from a world."""

from rail_det.simulate import lineside
from rail_det.simulate.electrification import OverheadLine
from rail_det.simulate.line import Line
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, pick
from rail_det.simulate.stations import furnish_platforms
from rail_det.simulate.structures import place_structures
from rail_det.simulate.trains import place_trains
from rail_det.simulate.worlds import World


def compose(world: World, length: float, rng: Rng) -> Scene:
    ruggedness = 0.15 + 0.85 * world.variety
    scene = Scene(
        Line(rng, length, pick(rng, world.tracks), ruggedness, world.variety, world.stations_per_km),
        world.labelled,
    )
    if rng.random() < world.electrified:
        OverheadLine(scene, world, rng).build()
    lineside.place_signals(scene, world, rng)
    lineside.place_cabinets(scene, world, rng)
    place_trains(scene, rng, 1.6 * world.variety)
    furnish_platforms(scene, rng)
    place_structures(scene, rng, world.clutter_amount, ruggedness, rng.random() < world.overgrown)
    for kind in world.clutter:
        lineside.scatter(scene, kind, rng, world.clutter_amount)
    scene.line.way.add_crossovers(0.5 + world.variety, scene.is_free)
    return scene
