"""Laser scanners: the rays of one turn, and how the scanner is mounted on the train."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from rail_det.simulate.shapes import Rng, log_uniform, maybe, sign


@dataclass(frozen=True)
class Head:
    rays: np.ndarray  # unit directions in firing order; the head spins about its z
    turns_per_second: float
    mount: np.ndarray  # from the head's axes to the train's: forward, left, up


@dataclass(frozen=True)
class Scanner:
    name: str
    heads: list[Head]
    height: float  # above the rails
    noise: float  # the standard deviation of a range
    speed: float  # of the train, in m/s
    max_range: float = 60.0
    roam: float = 0.0  # how far the viewpoint strays from the train, as a drone's does

    def denser(self, factor: float) -> "Scanner":
        """The same scanner, turning and firing ``factor`` times as often."""
        return replace(
            self,
            heads=[replace(head, turns_per_second=head.turns_per_second * factor) for head in self.heads],
        )


ScannerMaker = Callable[[Rng], Scanner]


def _mount(yaw: float, pitch: float, roll: float = 0.0) -> np.ndarray:
    return Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()


def _directions(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    azimuth, elevation = np.broadcast_arrays(azimuth, elevation)
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], -1).reshape(-1, 3)


def _fan(steps: int, beams: int, half_angle: float) -> np.ndarray:
    azimuth = np.linspace(0, 2 * np.pi, steps, endpoint=False)[:, None]
    return _directions(azimuth, np.radians(np.linspace(-half_angle, half_angle, beams))[None, :])


def _rays_per_metre(rng: Rng) -> float:
    return log_uniform(rng, 2000, 16000) if rng.random() < 0.93 else rng.uniform(16000, 40000)


def vlp16(rng: Rng) -> Scanner:
    """The paper's scanner: 16 beams fired every 55.3 µs, pitched forward on the roof."""
    head = Head(_fan(1808, 16, 15), 10, _mount(0, rng.uniform(60, 75)))
    return Scanner("vlp16", [head], 4.2, 0.015, rng.uniform(17.2, 23.9))


def multibeam(rng: Rng) -> Scanner:
    beams, speed, rate = int(rng.choice([16, 16, 32, 64])), rng.uniform(8, 30), rng.choice([10, 20])
    steps = max(200, int(_rays_per_metre(rng) * speed / rate / beams))
    pitch = rng.uniform(0, 90) if rng.random() < 0.6 else rng.uniform(50, 80)
    yaw = rng.choice([0, 180]) + rng.uniform(-45, 45) * (rng.random() < 0.25)
    head = Head(_fan(steps, beams, rng.choice([11, 15, 15, 22])), rate, _mount(yaw, pitch, rng.normal(0, 3)))
    return Scanner(
        "multibeam", [head], rng.uniform(2.2, 4.8), rng.uniform(0.007, 0.025), speed, rng.uniform(35, 70)
    )


def profiler(rng: Rng) -> Scanner:
    """One or two scanners that each sweep a plane."""
    spacing, speed = log_uniform(rng, 0.04, 0.25), rng.uniform(8, 28)
    twin = rng.random() < 0.5
    yaw = rng.uniform(25, 50) if twin or rng.random() < 0.6 else rng.uniform(0, 10)
    pitch, yaws = 90 - rng.uniform(0, 40) * (rng.random() < 0.7), [yaw, -yaw] if twin else [yaw * sign(rng)]
    rays = _rays_per_metre(rng) if rng.random() < 0.85 else rng.uniform(25000, 60000)
    steps = max(500, int(rays * spacing / len(yaws)))
    heads = [Head(_fan(steps, 1, 0), speed / spacing, _mount(yaw, pitch)) for yaw in yaws]
    return Scanner("profiler", heads, rng.uniform(2.2, 4.8), log_uniform(rng, 0.001, 0.012), speed)


def square_profiler(rng: Rng) -> Scanner:
    """One scanner that sweeps the cross-section, and so sees no side of anything."""
    spacing, speed = log_uniform(rng, 0.03, 0.15), rng.uniform(8, 28)
    head = Head(
        _fan(max(500, int(_rays_per_metre(rng) * spacing)), 1, 0),
        speed / spacing,
        _mount(0, 90 - maybe(rng, 0.5, 0, 35)),
    )
    return Scanner("square-profiler", [head], rng.uniform(1.5, 4.8), log_uniform(rng, 0.001, 0.012), speed)


def survey_grade(rng: Rng) -> Scanner:
    """Two crossed profilers that together measure a million points a second."""
    heads = [Head(_fan(2500, 1, 0), 200, _mount(yaw, 60)) for yaw in (-40, 40)]
    return Scanner("survey-grade", heads, rng.uniform(2.5, 4.3), 0.002, rng.uniform(12, 20))


def roaming(rng: Rng) -> Scanner:
    """Views from all round, as from a drone or many tripods."""
    count = int(_rays_per_metre(rng) / 2)
    rays = _directions(rng.uniform(0, 2 * np.pi, count), np.arcsin(rng.uniform(-0.9, 0.4, count)))
    return Scanner(
        "roaming", [Head(rays, 20, np.eye(3))], rng.uniform(3, 16), rng.uniform(0.004, 0.025), 10, 45, 12
    )


def airborne(rng: Rng) -> Scanner:
    """Views from high above, as a drone's photographs give. They see little of an upright face."""
    count = int(rng.uniform(4000, 16000) / 2)
    rays = _directions(
        rng.uniform(0, 2 * np.pi, count), -np.radians(rng.uniform(rng.uniform(38, 58), 80, count))
    )
    return Scanner(
        "airborne", [Head(rays, 20, np.eye(3))], rng.uniform(20, 28), rng.uniform(0.01, 0.04), 10, 60, 14
    )


def rosette(rng: Rng) -> Scanner:
    """Solid-state units that draw petals in a cone, looking ahead to each side."""
    phase = np.linspace(0, 2 * np.pi, 9000, endpoint=False)
    rays = _directions(phase * 7, np.pi / 2 - np.radians(48) * np.abs(np.sin(phase * 23)))
    heads = [Head(rays, 10, _mount(yaw, 88)) for yaw in (-42, 42)]
    return Scanner("rosette", heads, rng.uniform(3, 4.3), 0.02, rng.uniform(12, 20))


def crossed(rng: Rng) -> Scanner:
    """Two 40-beam units, rolled to opposite sides and looking back."""
    heads = [Head(_fan(300, 40, 12), 10, _mount(180, 25, roll)) for roll in (-40, 40)]
    return Scanner("crossed", heads, rng.uniform(3, 4.3), 0.012, rng.uniform(15, 24))


SCANNERS: dict[str, ScannerMaker] = {
    maker.__name__.replace("_", "-"): maker
    for maker in (
        vlp16,
        multibeam,
        profiler,
        square_profiler,
        survey_grade,
        roaming,
        airborne,
        rosette,
        crossed,
    )
}
