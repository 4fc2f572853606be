"""CUDA graphs: a query is about a thousand small kernels, and launching them one by one takes most of its time."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[..., Tensor]

MOST_GRAPHS = 8
WARM_UP_CALLS = 2

_log = logging.getLogger(__name__)


class _Recording:
    def __init__(self, step: Step, examples: tuple[Tensor, ...], device: torch.device) -> None:
        self._inputs = [example.to(device) for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):
                step(*self._inputs)
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._output = step(*self._inputs)

    def replay(self, inputs: tuple[Tensor, ...]) -> Tensor:
        for target, source in zip(self._inputs, inputs, strict=True):
            target.copy_(source, non_blocking=True)
        self._graph.replay()
        return self._output.cpu()


class DeviceStep:
    """Runs `step` on the device, from and to host tensors. On CUDA it keeps one graph for each input shape."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step = step
        self._device = device
        self._prepared: dict[tuple[torch.Size, ...], Callable[[tuple[Tensor, ...]], Tensor]] = {}

    @torch.no_grad()
    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._device.type != "cuda":
            return self._step(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        with torch.cuda.device(self._device):
            if shapes not in self._prepared:
                if len(self._prepared) == MOST_GRAPHS:
                    del self._prepared[next(iter(self._prepared))]
                self._prepared[shapes] = self._prepare(inputs)
            return self._prepared[shapes](inputs)

    def _prepare(self, examples: tuple[Tensor, ...]) -> Callable[[tuple[Tensor, ...]], Tensor]:
        self._eagerly(examples)  # A fault of the step or the device is raised here, and not taken for the graph's.
        stream = torch.cuda.current_stream()
        try:
            return _Recording(self._step, examples, self._device).replay
        except RuntimeError as error:
            torch.cuda.set_stream(stream)
            _log.warning("this torch cannot record a CUDA graph of the network, so queries are slower: %s", error)
            return self._eagerly

    def _eagerly(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return self._step(*(tensor.to(self._device) for tensor in inputs)).cpu()
