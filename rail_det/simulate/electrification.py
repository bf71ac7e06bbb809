"""Lay out the overhead line's supports and tension rods."""

from dataclasses import dataclass

import numpy as np

from rail_det.geometry.frames import rotation_z
from rail_det.simulate import masts
from rail_det.simulate.line import OVERRUN
from rail_det.simulate.scene import ARM, WIRE, Scene
from rail_det.simulate.shafts import LACED
from rail_det.simulate.shapes import Rng, bars, join, maybe, moved, path, pick, sign, wire
from rail_det.simulate.wiring import Wiring
from rail_det.simulate.worlds import World


@dataclass(frozen=True)
class Mast:
    s: float
    t: float
    uid: int
    height: float
    foot: np.ndarray
    matrix: np.ndarray  # from the mast's own axes to the scene's

    def at(self, x: float, y: float, z: float) -> np.ndarray:
        return self.foot + self.matrix @ [x, y, z]


class OverheadLine:
    """One line's house style, and the supports built in it."""

    def __init__(self, scene: Scene, world: World, rng: Rng) -> None:
        self.scene, self.line, self.world, self.rng = scene, scene.line, world, rng
        self.contact = 5.5 + world.variety * rng.uniform(-0.6, 0.6)
        self.messenger = self.contact + rng.uniform(0.9, 1.9)
        self.gauge = rng.uniform(0.012, 0.035)  # a beam's width makes wires look thicker than they are
        if rng.random() < 0.3 * world.variety:  # some scanners hardly see them, and photographs not at all
            self.gauge = rng.choice([0.004, 0.0001])
        self.distance = rng.uniform(2.6 - 0.3 * world.variety, 3.7)
        self.headroom = rng.uniform(0.3 - 0.2 * world.variety, 2.0) + world.variety * maybe(rng, 0.12, 0, 3)
        self.overgrown = world.variety * (0.5 if rng.random() < world.overgrown else 0.03)  # of the masts
        self.portals = rng.choice([0.1, 0.3, 0.9]) if len(self.line.tracks) < 3 else rng.choice([0.4, 1.0])
        self.feeder = rng.uniform(-1.2, 0.8) if rng.random() < 0.55 else None
        self.side = sign(rng)
        self.shaft, self.shaft_seed = pick(rng, world.shafts), rng.integers(2**32)
        self.arm_seed = rng.integers(2**32)
        self.last: dict[int, Mast] = {}
        self.wiring = Wiring(scene, world, rng.spawn(1)[0], self.contact, self.messenger, self.gauge)

    def build(self) -> None:
        rng = self.rng
        s, supports = -OVERRUN + rng.uniform(0, 30), []
        until_rod, built = rng.integers(1, 4), []
        while s < self.line.length + OVERRUN:
            self.contact, self.messenger = self.wiring.heights(s)
            support = self._support(s)
            supports.append(s)
            until_rod -= 1
            built += support
            for mast in support:
                if until_rod <= 0:
                    self._tension(mast)
                    until_rod = 0 if rng.random() < 0.15 else rng.geometric(self.world.rod_share)
            s += min(rng.uniform(*self.world.spans), self.wiring.longest_span(s))
        self.wiring.string(supports)
        for mast in built:  # even a short survey has a rod
            if any(
                asset.kind == "tension_rod" and 0 < asset.s < self.line.length for asset in self.scene.assets
            ):
                break
            if 12 < mast.s < self.line.length - 12:
                self._tension(mast)

    def _house(self, seed: int) -> Rng:
        """Random numbers that repeat the line's usual design, most of the time."""
        return self.rng if self.rng.random() < 0.1 + 0.6 * self.world.variety else np.random.default_rng(seed)

    def _support(self, s: float) -> list[Mast]:
        rng, line = self.rng, self.line
        tracks = line.tracks
        if len(tracks) > 1 and rng.random() < self.portals:
            return self._portal(s)
        sides = [self.side] if len(tracks) == 1 else [1, -1]
        support = []
        for side in sides:
            at = s + (rng.uniform(-6, 6) if rng.random() < 0.2 * self.world.variety else 0)
            t = self._offset(at, side)
            served = [line.outer(side)]
            if len(tracks) > 2 and rng.random() < 0.4:
                served.append(tracks[-2] if side > 0 else tracks[1])
            support.append(self._mast(at, t, side, served))
            if rng.random() < 0.12 * self.world.variety:
                self._twin(support[-1], side, served)
        for left, right in zip(tracks[1:], tracks[:-1], strict=True):
            if left - right > 5.5:
                support.append(self._mast(s, (left + right) / 2, 1, [right, left], feeds=False))
        return support

    def _twin(self, first: Mast, side: int, served: list[float]) -> None:
        """An overlap's second mast, close by. A near one may be tied to the first."""
        rng = self.rng
        apart = rng.uniform(1.7, 2.6) if rng.random() < 0.6 else rng.uniform(2.6, 8)
        if not self.scene.is_free(s := first.s + sign(rng) * apart, first.t, 0.8):
            return
        second = self._mast(s, first.t, side, served, feeds=False)
        top = min(first.height, second.height)
        for z in (top - 0.1, top - rng.uniform(1, 3))[: rng.integers(3) * (apart < 3)]:
            self.scene.add(bars(first.at(0, 0, z), second.at(0, 0, z), rng.uniform(0.06, 0.2)), s)

    def _offset(self, s: float, side: int, furthest: float = 3.0) -> float:
        """At a station, half of the masts stand behind the platform."""
        rng = self.rng
        far = maybe(rng, 0.15 * self.world.variety, 0, furthest)
        t = self.line.beside(side, self.distance + rng.uniform(-0.25, 0.25) + far)
        if (platform := self.line.platform_at(s, t)) and rng.random() < 0.5:
            return platform.back + side * rng.uniform(0.4, 1.6)
        return t

    def _mast(
        self, s: float, t: float, side: int, served: list[float], extra: float = 0, feeds: bool = True
    ) -> Mast:
        rng, scene, variety = self.rng, self.scene, self.world.variety
        design, t = self._house(self.shaft_seed), self.line.standing(s, t)
        shaft = pick(rng, self.world.shafts) if design is rng and rng.random() < 0.6 else self.shaft
        ground = float(self.line.ground(s, t))
        height = max(4.0, self.messenger + self.headroom + extra + variety * rng.uniform(-0.2, 0.8) - ground)
        body = moved(shaft(design, height), yaw=maybe(rng, 0.08 * variety, -0.8, 0.8))
        half = float(np.abs(body[..., :2]).max())
        own = [body, masts.fittings(rng, half, height)]
        if rng.random() < 0.7:
            own.append(masts.plinth(rng, 2 * half))
        if rng.random() < 0.1 + 0.05 * variety:
            own.append(masts.weights(rng, half, height))
        held = [masts.strut(rng, height)] if rng.random() < 0.07 * variety else []
        if rng.random() < self.overgrown:
            held.append(masts.overgrowth(rng, half, height))
        if (
            shaft in LACED and rng.random() < 0.06 * variety
        ):  # its arms are gone, and its build says what it is
            served = []
        for track in served:
            reach = side * (t - track)
            arm = masts.cantilever(
                self._house(self.arm_seed), abs(reach), self.contact - ground, self.messenger - ground
            )
            shifts = (-0.5, 0.5) if rng.random() < 0.15 else (0,)
            held += [moved(arm * [1, np.sign(reach), 1], (x, 0, 0)) for x in shifts]
        if feeds and self.feeder is not None:
            held.append(masts.feeder_arm(self.feeder, height + 0.2))

        matrix = np.diag([1.0, -side, 1.0]) @ rotation_z(rng.normal(0, 0.02 + 0.04 * variety))
        matrix[:2, 2] = lean = rng.normal(0, 0.003 + maybe(rng, 0.1 + 0.3 * variety, 0, 0.022), 2)
        patch = max(0.9, 2 * half), max(1.3, 2 * half)
        uid = scene.register("mast", shaft.__name__, s, t, (0, 0, height), patch, lean=lean, patch_height=10)
        scene.place(join(own), s, t, matrix, uid)
        scene.place(join(held), s, t, matrix, kind=ARM)
        scene.reserve(s, t, half + 0.35)
        asset = scene.assets[-1]
        mast = Mast(s, t, uid, height, asset.foot, rotation_z(asset.heading) @ matrix)
        if feeds and self.feeder is not None:
            if before := self.last.get(side):
                ends = [pole.at(0, self.feeder, pole.height + 0.2) for pole in (before, mast)]
                scene.add(wire(ends[0], ends[1], rng.uniform(0.4, 1.1), self.gauge), s)
            self.last[side] = mast
        return mast

    def _portal(self, s: float) -> list[Mast]:
        """Two legs with a girder or, sometimes, cross wires between them."""
        rng, line = self.rng, self.line
        slung = rng.random() < 0.3 * self.world.variety
        extra = rng.uniform(1.0, 5) if slung else 0.4
        legs = [self._mast(s, self._offset(s, side, 9), side, [], extra) for side in (1, -1)]
        level = self.messenger + min(self.headroom, rng.uniform(0.1, 1.3))

        def across(h: float) -> list[np.ndarray]:
            z = line.point(s, 0, h)[2]
            return [leg.at(0, 0, z - leg.foot[2]) for leg in legs]

        if slung:
            tops = [leg.at(0, 0, leg.height - 0.2) for leg in legs]
            parts = [wire(tops[0], tops[1], extra, self.gauge * 1.3)]
            parts += [path(across(h), self.gauge * 1.3) for h in (self.messenger, self.contact + 0.4)]
        else:
            left, right = across(level)
            parts = [masts.beam(self._house(self.arm_seed), left, right)]
            if rng.random() < 0.3:
                parts.append(
                    bars(across(level - 1.4), [left + (right - left) * k for k in (0.12, 0.88)], 0.08)
                )
        for track in line.tracks:
            t, low = track + sign(rng) * rng.uniform(0.6, 1.9), self.contact + 0.3
            parts.append(
                bars(
                    line.point(s, t, level), line.point(s, t, low), 0.03 if slung else rng.uniform(0.05, 0.14)
                )
            )
            parts.append(
                bars(
                    line.point(s, t, [low, low + 0.2]),
                    line.point(s, track, [self.contact, self.messenger]),
                    0.045,
                )
            )
        self.scene.add(join(parts), s, kind=ARM)
        return legs

    def _tension(self, mast: Mast) -> None:
        """End a wire on a mast, or on a new one that carries nothing else, and stay it."""
        rng, scene, line, variety = self.rng, self.scene, self.line, self.world.variety
        way = sign(rng)
        if rng.random() < 0.12 * variety:
            mast = self._mast(
                mast.s + way * rng.uniform(9, 16), mast.t, 1 if mast.t > 0 else -1, [], feeds=False
            )
        reach = rng.uniform(9 - 5 * variety, 11 + variety)
        s, t = mast.s + way * reach, mast.t + variety * rng.normal(0, 0.3)
        t = line.standing(s, t)
        if not scene.is_free(s, t, 0.8) or np.abs(line.tracks - t).min() < 2:
            return
        top = min(mast.height - 0.2, rng.uniform(6.6 - 1.8 * variety, 7.4 + 1.2 * variety))
        track = line.tracks[np.abs(line.tracks - mast.t).argmin()]
        for drop in (0, 0.9):
            least = self.wiring.out_of_reach(mast.s)
            near = mast.at(0, 0, max(top - drop, least - float(line.ground(mast.s, mast.t))))
            far = line.point(mast.s - way * 45, track, max(self.messenger - drop, least))
            scene.add(wire(near, far, 0.2, self.gauge), mast.s, kind=WIRE)
        block = masts.anchor_block(rng)
        uid = scene.register("tension_rod", "rod", s, t, (0, 0, float(block[..., 2].max())), (1.2, 1.2))
        scene.place(block, s, t, np.eye(3), uid)
        eye, width = (
            line.on_ground(s, t, block[..., 2].max() - 0.05),
            rng.uniform(0.025 - 0.007 * variety, 0.075),
        )
        kind = rng.random()
        ends = [mast.at(0, 0, top)]
        if kind < 0.3:
            ends.append(mast.at(0, 0, top - rng.uniform(0.7, 1.6)))
        rods = [bars(eye, ends, width, 6)]
        if kind > 0.8:  # twin rods, side by side
            rods = [moved(rods[0], mast.matrix @ [0, y, 0]) for y in (-0.1, 0.1)]
        if rng.random() < 0.3:  # a guard sleeve
            rods.append(bars(eye, eye + (ends[0] - eye) * 0.2, 0.1, 6))
        scene.add(join(rods), s, uid)
        for step in np.linspace(0, 0.4, 4):
            scene.reserve(s - way * reach * step, t, 0.7)
