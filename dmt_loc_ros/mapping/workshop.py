"""What the steps of the pipeline work with."""

from functools import cached_property

from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.localization.map_network import load_network
from dmt_loc_ros.mapping.checkpoints import Checkpoints
from dmt_loc_ros.mapping.ingest.cache import KeyframeCache
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.networks.opening import untrained_network


class Workshop:
    def __init__(
        self,
        writer: MapWriter,
        settings: BuildSettings | None = None,
        runtime: RuntimeSettings | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.writer, self.progress = writer, progress
        self.settings, self.runtime = settings or BuildSettings(), runtime or RuntimeSettings()
        self.threads = limit_threads(self.runtime)
        self.cache = KeyframeCache(writer.scratch, writer.require_room)
        self.checkpoints = Checkpoints(writer.checkpoints)

    @cached_property
    def network(self) -> TokenNetwork:
        """The map's own. Only images need it."""
        old = self.writer.existing
        return untrained_network(self.settings, self.runtime) if old is None else load_network(old, self.runtime)
