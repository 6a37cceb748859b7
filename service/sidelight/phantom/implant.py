"""Puts polyps of known size and place into a real colon."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sidelight.errors import UnusableInputError
from sidelight.imaging.volume import Point, Volume
from sidelight.phantom.growth import (
    FOLD_PROBE_MM,
    MARGIN_MM,
    Foot,
    Vector,
    Wall,
    box_around,
    corner_of,
    find_foot,
    grow,
)
from sidelight.phantom.polyps import KnownPolyp, Shape
from sidelight.phantom.scan_traits import borrow_noise, measure_blur_zyx_mm
from sidelight.phantom.shapes import Form, draw_diameter_mm, draw_form, draw_shape
from sidelight.phantom.sites import TAGGED_HU, Sites, find_sites, openness

AVOID_MM = 25.0
APART_MM = 14.0  # Between the farthest reaches of two implants.
SITES_TRIED = 60  # For one form, before another is drawn.
ROOM_MM = 3.0  # Open lumen above a polyp, so that it never plugs the colon.
LEAST_WET_SITES = 2000


@dataclass(frozen=True, eq=False)
class Host:
    """A real scan, studied once for any number of rounds of implants."""

    volume: Volume
    sites: Sites
    blur_zyx_mm: Vector


def study_host(volume: Volume) -> Host:
    sites = find_sites(volume)
    if not len(sites.dry_zyx):
        raise UnusableInputError("no_colon", "The scan has no distended colon to implant in.")
    return Host(volume, sites, measure_blur_zyx_mm(volume, sites.dry_zyx))


def implant_polyps(
    volume: Volume | Host,
    seed: int,
    count: int,
    avoid_lps_mm: Sequence[Point] = (),
    *,
    shape: Shape | None = None,
    diameter_range_mm: tuple[float, float] | None = None,
    under_fluid_share: float = 0.2,
    on_fold_share: float = 0.25,
) -> tuple[Volume, list[KnownPolyp]]:
    """A copy of the scan with `count` polyps, or fewer if the colon has no room for them.

    No voxel within 25 mm of a point of `avoid_lps_mm` changes.
    """
    host = volume if isinstance(volume, Host) else study_host(volume)
    rng = np.random.default_rng(seed)
    implanted = replace(host.volume, hu=host.volume.hu.copy())
    taken = [(host.volume.to_index_zyx(point), AVOID_MM + MARGIN_MM) for point in avoid_lps_mm]
    has_pools = len(host.sites.wet_zyx) >= LEAST_WET_SITES
    polyps: list[KnownPolyp] = []
    for _ in range(2 * count):
        if len(polyps) == count:
            break
        kind = shape or draw_shape(rng)
        size_mm = (
            rng.uniform(*diameter_range_mm) if diameter_range_mm else draw_diameter_mm(rng, kind)
        )
        form = draw_form(rng, kind, size_mm)
        wet = has_pools and rng.random() < under_fluid_share
        on_fold = rng.random() < on_fold_share and size_mm < 20
        sites = host.sites.wet_zyx if wet else host.sites.dry_zyx
        near = sites[rng.integers(len(sites), size=20 * SITES_TRIED)]
        for index_zyx, clear_mm in taken:
            apart_mm = np.linalg.norm((near - index_zyx) * host.volume.spacing_zyx_mm, axis=1)
            near = near[apart_mm > clear_mm + form.reach_mm + MARGIN_MM]
        for near_zyx in near[:SITES_TRIED]:
            foot = _foot_with_room(host, near_zyx, form)
            if foot is None or foot.on_fold != on_fold:
                continue
            if polyp := _implant(host, implanted.hu, foot, form, rng):
                polyps.append(replace(polyp, lesion=len(polyps) + 1))
                taken.append((foot.index_zyx, form.reach_mm + APART_MM - MARGIN_MM))
                break
    return implanted, polyps


def _foot_with_room(host: Host, near_zyx: Vector, form: Form) -> Foot | None:
    volume, spacing_mm = host.volume, np.asarray(host.volume.spacing_zyx_mm)
    box = box_around(volume, near_zyx, FOLD_PROBE_MM + MARGIN_MM)
    hu = volume.hu[box].astype(np.float32)
    wall = Wall(openness(hu, volume, host.sites.fluid_hu), spacing_mm)
    foot = find_foot(wall, near_zyx - corner_of(box))
    if foot is None:
        return None
    foot = replace(foot, index_zyx=foot.index_zyx + corner_of(box))
    above_mm = np.arange(2, form.height_mm + ROOM_MM)[:, None] * foot.normal_zyx
    ray = np.rint(foot.index_zyx + above_mm / spacing_mm).astype(int)
    if (ray < 0).any() or (ray >= volume.hu.shape).any():
        return None
    ray_hu = volume.hu[tuple(ray.T)]
    # One sample may be the surface of a pool.
    return foot if ((ray_hu > -600) & (ray_hu < TAGGED_HU)).sum() <= 1 else None


def _implant(
    host: Host, target_hu: NDArray[np.int16], foot: Foot, form: Form, rng: np.random.Generator
) -> KnownPolyp | None:
    volume = host.volume
    box = box_around(volume, foot.index_zyx, form.reach_mm + MARGIN_MM)
    if box[0].start == 0 or box[0].stop == len(volume.hu) or not volume.scanned[box[0]].all():
        return None
    hu = volume.hu[box].astype(np.float32)
    wall = Wall(openness(hu, volume, host.sites.fluid_hu), np.asarray(volume.spacing_zyx_mm))
    local_foot = replace(foot, index_zyx=foot.index_zyx - corner_of(box))
    growth = grow(form, wall, local_foot, rng.uniform(0, 2 * np.pi), host.blur_zyx_mm)
    if growth is None or not growth.sound:
        return None
    noise = borrow_noise(volume, foot.index_zyx, hu.shape, rng)
    if noise is None:
        return None
    under_fluid = bool((hu[growth.head] > 0).mean() > 0.5)
    coated = bool(form.coat_hu) and not under_fluid
    # Blending thins the scan's own noise by 1 - cover; the borrowed noise restores the variance.
    painted = growth.paint(hu, form, coated)
    painted += noise * np.sqrt(np.maximum(1 - (1 - growth.cover) ** 2, 0))
    changed = growth.shelter > 1e-3
    target_hu[box][changed] = np.rint(np.maximum(painted[changed], -1024))
    x, y, z = volume.to_lps_mm(growth.center_zyx + corner_of(box)).tolist()
    return KnownPolyp(
        0,
        (x, y, z),
        growth.diameter_mm,
        form.shape,
        growth.height_mm,
        under_fluid,
        foot.on_fold,
        coated,
    )
