"""The standard pipeline that we compare with: retrieval, COLMAP's SIFT, triangulation at known poses, and PnP.

It runs each stage over all images at once, as hloc does, so it has a mean time per query and no percentiles.
Retrieval uses our own untrained tokens, so that both sides pay the same for it.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pycolmap
from stopwatch import Stopwatch

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.networks.opening import untrained_network

MAP_PAIRS, QUERY_PAIRS, MIN_INLIERS = 15, 10, 30


class ColmapPipeline:
    def __init__(self, work: Path, keyframes: Sequence[Frame]) -> None:
        pycolmap.logging.minloglevel = 3
        self.stopwatch = Stopwatch()
        self._work, self._database = work, work / "features.db"
        self._network = untrained_network(BuildSettings(tokens_only=True), RuntimeSettings(device="cpu"))
        self._names, self._tokens = self._add("map", keyframes)
        self._match(self._names, self._tokens, MAP_PAIRS + 1)
        self._model = pycolmap.triangulate_points(self._posed(keyframes), self._database, work, work)
        self.map_bytes = self._database.stat().st_size + sum(file.stat().st_size for file in work.glob("*.bin"))
        self.stopwatch = Stopwatch()

    def localize(self, queries: Sequence[Frame]) -> list[Pose | None]:
        names, tokens = self._add("query", queries)
        partners = self._match(names, tokens, QUERY_PAIRS)
        with self.stopwatch.stage("pose"), pycolmap.Database.open(self._database) as database:
            return [self._resect(database, name, partners[name]) for name in names]

    def _add(self, prefix: str, frames: Sequence[Frame]) -> tuple[list[str], Array]:
        names, tokens = [f"{prefix}{index:06}.bmp" for index in range(len(frames))], []
        for name, frame in zip(names, frames, strict=True):
            image = frame.read_image()
            cv2.imwrite(str(self._work / name), image[:, :, ::-1])
            with self.stopwatch.stage("token"):
                tokens.append(self._network.describe(image, frame.camera).token)
        camera = frames[0].camera
        if camera is None or not camera.is_pinhole:
            raise SystemExit("this comparison needs calibrated images without distortion")
        intrinsics = f"{camera.fx},{camera.fy},{camera.cx + 0.5},{camera.cy + 0.5}"  # COLMAP counts from the corner.
        options = pycolmap.ImageReaderOptions(camera_model="PINHOLE", camera_params=intrinsics)
        with self.stopwatch.stage("features"):
            pycolmap.extract_features(self._database, self._work, names, pycolmap.CameraMode.SINGLE, options)
        return names, np.array(tokens)

    def _match(self, names: list[str], tokens: Array, count: int) -> dict[str, list[str]]:
        ranks = np.argsort(-tokens @ self._tokens.T, axis=1)[:, :count]
        partners = {name: [self._names[i] for i in row] for name, row in zip(names, ranks, strict=True)}
        listing = self._work / "pairs.txt"
        listing.write_text("".join(f"{a} {b}\n" for a, row in partners.items() for b in row if a != b))
        with self.stopwatch.stage("matching"):
            pairing = pycolmap.ImportedPairingOptions(match_list_path=str(listing))
            pycolmap.match_image_pairs(self._database, pairing_options=pairing)
        return partners

    def _posed(self, keyframes: Sequence[Frame]) -> pycolmap.Reconstruction:
        model = pycolmap.Reconstruction()
        with pycolmap.Database.open(self._database) as database:
            model.add_camera_with_trivial_rig(database.read_all_cameras()[0])
            for name, frame in zip(self._names, keyframes, strict=True):
                stored = database.read_image_with_name(name)
                image = pycolmap.Image(name=name, camera_id=stored.camera_id, image_id=stored.image_id)
                model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(invert(frame.map_from_camera)[:3]))
        return model

    def _resect(self, database: pycolmap.Database, name: str, partners: list[str]) -> Pose | None:
        query, seen = database.read_image_with_name(name), {}
        for partner in map(self._model.find_image_with_name, partners):
            for own, theirs in database.read_matches(query.image_id, partner.image_id).tolist():
                if (feature := partner.point2D(theirs)).has_point3D():
                    seen[own, feature.point3D_id] = self._model.point3D(feature.point3D_id).xyz
        if len(seen) < MIN_INLIERS:
            return None
        pixels = database.read_keypoints(query.image_id)[[own for own, _ in seen], :2].astype(float)
        camera = database.read_camera(query.camera_id)
        found = pycolmap.estimate_and_refine_absolute_pose(pixels, np.array(list(seen.values())), camera)
        if not found or found["num_inliers"] < MIN_INLIERS:
            return None
        return np.vstack([found["cam_from_world"].inverse().matrix(), [0, 0, 0, 1]])
