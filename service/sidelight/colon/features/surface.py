"""Surface shape: curvature over the bump, and how near it comes to a ball."""

import numpy as np

from sidelight.colon.curvature import curvatures
from sidelight.colon.grid import Floats, unit
from sidelight.colon.outline import Outlines
from sidelight.colon.wall import LUMEN, Wall

CAP, RIDGE = 0.85, 0.65  # Shape index: 1 is a cap, 0.75 a ridge, 0.5 a saddle.


def surface_features(wall: Wall, bumps: Outlines) -> dict[str, Floats]:
    points_mm = np.concatenate([bumps.points_mm(bumps.even_rim * s) for s in (0.25, 0.5, 0.7)], 1)
    least, greatest, gradient = curvatures(wall.scales[0], points_mm)
    shape_index = 0.5 + np.arctan2(least + greatest, greatest - least) / np.pi
    radius_mm = bumps.diameter_mm / 2
    normals = unit(gradient)
    offsets_mm = points_mm - points_mm.mean(1, keepdims=True)
    spokes_mm = offsets_mm - _nearest_to_all_normals(offsets_mm, normals)[:, None]
    ball_mm = np.linalg.norm(spokes_mm, axis=-1)
    aim = np.clip((unit(spokes_mm) * normals).sum(-1), -1, 1)
    sharpness = np.linalg.norm(gradient, axis=-1)
    features = {
        "shape_index": shape_index.mean(1),
        "shape_index_spread": shape_index.std(1),
        "cap_share": 100 * (shape_index > CAP).mean(1),
        "best_shape_index": np.quantile(shape_index, 0.75, axis=1),
        "cap_width": np.sqrt((shape_index > CAP).mean(1)) * bumps.diameter_mm,
        "collar": -curvatures(wall.scales[0], bumps.points_mm(bumps.rim + 1))[0].mean(1),
        "saddle_share": 100 * (shape_index < RIDGE).mean(1),
        "least_curvature": least.mean(1),
        "greatest_curvature": greatest.mean(1),
        "curvature_ratio": least.mean(1) / np.maximum(greatest.mean(1), 0.01),
        "convexity": np.median(least, axis=1) * radius_mm,
        "surface_roughness": (least + greatest).std(1) / 2,
        "ball_radius": ball_mm.mean(1),
        "ball_misfit": ball_mm.std(1) / np.maximum(ball_mm.mean(1), 0.1),
        "normal_scatter": np.degrees(np.arccos(aim)).mean(1),
        "edge_sharpness": 100 * sharpness.mean(1) / LUMEN,
        "edge_evenness": sharpness.std(1) / np.maximum(sharpness.mean(1), 1),
    }
    near_top_mm = np.concatenate([bumps.top_mm[:, None], points_mm[:, :16:4]], 1)
    for size, scale in zip(("small", "medium", "large"), wall.scales, strict=True):
        least, greatest, gradient = curvatures(scale, near_top_mm)
        weight = np.linalg.norm(gradient, axis=-1) * scale.sigma_mm**2 / LUMEN
        features[f"bulge_{size}"] = (least * weight).mean(1)
        features[f"ridge_{size}"] = ((greatest - least) * weight).mean(1)
    return features


def _nearest_to_all_normals(points_mm: Floats, normals: Floats) -> Floats:
    count = points_mm.shape[1]
    across = (count + 0.05) * np.eye(3) - normals.transpose(0, 2, 1) @ normals
    sideways_mm = points_mm - normals * (points_mm * normals).sum(-1, keepdims=True)
    return np.linalg.solve(across, sideways_mm.sum(1)[..., None])[..., 0]
