"""Tells which floor's grid Nav2 has, and has map_server load another."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nav_msgs.msg import OccupancyGrid as GridMessage
from rclpy.node import Node

from dmt_loc_ros.handoff import Policy
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.relocalizer.site import Site
from dmt_loc_ros.tracking.grid_fit import GridCheck

try:
    from nav2_msgs.srv import LoadMap
except ImportError:
    LoadMap = None

_SERVICE = "map_server/load_map"
_RETRY_S = 5.0
_MOST_DIFFERENT = 0.05
"""The share of its obstacles by which a published grid may differ from its file."""


class FloorLink:
    def __init__(self, node: Node, handoff: Policy, site: Site) -> None:
        self._node, self._handoff = node, handoff
        self._inbox = Inbox(node, ["map"], [GridMessage], latched=True)
        self._client: Any = None
        self._request: tuple[str, Any] | None = None
        self._asked_at, self._refusal, self._heard = -float("inf"), "", False
        self._stuck = False
        self.grid: OccupancyGrid | None = None
        """The one that is published."""
        self.use(site)

    def use(self, site: Site) -> None:
        self._frame_id, self._request = site.frame_id, None
        self._files: Mapping[str, Path] = site.grid_files
        self._grids = dict(site.grids) if len(site.paths) > 1 else {}
        self._given, self._several = site.grids.get(""), len(site.paths) > 1
        self._check = GridCheck([] if self._grids else list(site.maps.values()))
        self._tell()

    @property
    def misfit(self) -> str | None:
        """Why no pose of the map holds in the published grid. None while that is being found out."""
        return self._check.problem(self.grid)

    @property
    def has_grid(self) -> bool | None:
        """None where the laser can use none: of several floors, a published grid does not say whose it is."""
        if self._several:
            return bool(self._grids) or None
        return self._heard or self._given is not None

    @property
    def warning(self) -> str:
        if not (floor := self._handoff.wanted_floor):
            return ""
        if self._stuck:
            return "AMCL has first_map_only set, so it would ignore that floor's grid: turn that off"
        if LoadMap is None:
            return f"nav2_msgs is not installed, so have map_server load {self._files[floor]} yourself"
        return self._refusal

    def update(self, keeps_first_grid: Callable[[], bool]) -> None:
        self._stuck = bool(self._grids) and keeps_first_grid() and self.grid is not None
        for message in () if self._stuck else self._inbox.take():
            self._heard = True
            if grid := self._read(message):
                self.grid = grid
                self._tell()
        if self._request and self._request[1].done():
            self._on_answer(self._request[0], self._request[1].result())
        due = LoadMap and not self._stuck and time.monotonic() - self._asked_at > _RETRY_S
        if due and (floor := self._handoff.wanted_floor):
            self._ask(floor)

    def close(self) -> None:
        self._inbox.close()
        if self._client is not None:
            self._node.destroy_client(self._client)

    def _tell(self) -> None:
        """Floors whose grids are the same all count as loaded."""
        differences = {floor: grid.difference(self.grid) if self.grid else 1.0 for floor, grid in self._grids.items()}
        least = min(_MOST_DIFFERENT, *differences.values(), 1.0)
        floors = [floor for floor, difference in differences.items() if difference <= least]
        self._handoff.on_grid(self.grid or self._given, floors if self._grids else None)

    def _ask(self, floor: str) -> None:
        self._client = self._client or self._node.create_client(LoadMap, _SERVICE)
        self._refusal = "" if self._client.service_is_ready() else f"nothing offers {_SERVICE}"
        if not self._refusal:
            self._asked_at = time.monotonic()
            self._request = floor, self._client.call_async(LoadMap.Request(map_url=str(self._files[floor])))

    def _on_answer(self, floor: str, answer: Any) -> None:
        self._request = None
        if answer.result == LoadMap.Response.RESULT_SUCCESS and (grid := self._read(answer.map)):
            self.grid = self._grids[floor] = grid
            self._asked_at = -float("inf")
            self._tell()
        else:
            self._refusal = f"map_server could not load {self._files[floor]} (result {answer.result})"

    def _read(self, message: GridMessage) -> OccupancyGrid | None:
        grid = OccupancyGrid.from_message(message)
        if grid is None or message.header.frame_id.lstrip("/") not in ("", self._frame_id):
            self._node.get_logger().warning(
                f"Ignoring {self._inbox.topic}: it is malformed, or not in '{self._frame_id}'."
            )
            return None
        return grid
