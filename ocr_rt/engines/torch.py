"""The torch back end, for a GPU without TensorRT."""

from contextlib import AbstractContextManager
from typing import Any

from ocr_rt.engines.backend import Buffer, Engine, Rows, Work
from ocr_rt.engines.gpu import GpuBackend
from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.errors import SetupError, needs_extra


class TorchBackend(GpuBackend):
    """It imports torch only once it has found a GPU."""

    name = "torch"
    lower_precisions = ("fp16",)
    torch_device = "cuda:0"

    def __init__(self) -> None:
        super().__init__()
        with needs_extra("teach"):
            import torch
        if not torch.cuda.is_available():
            raise SetupError(f"torch {torch.__version__} cannot use {self._gpu.name}. Install a CUDA build of torch.")
        self._stream = torch.cuda.ExternalStream(self.stream)
        self.device = f"{self._gpu.name}, torch {torch.__version__}"

    def load(self, files: Files, graph: str) -> Engine:
        import torch

        from ocr_rt.engines.half import read_graph
        from ocr_rt.engines.torch_graph import TorchGraph

        source = read_graph(files[graph_file(graph)], graph, self.shortcuts.precision(graph)).graph
        with self._on_stream():
            function, tensors = TorchGraph(source, graph, self.torch_device), dict[str, torch.Tensor]()
        inputs, outputs = (
            {str(port.name): self._like(port) for port in ports} for ports in (source.inputs, source.outputs)
        )

        def attach(name: str, buffer: Buffer) -> None:
            tensors[name] = torch.as_tensor(buffer.device, device=self.torch_device)

        def run(rows: Rows) -> None:
            with self._on_stream(), torch.no_grad(), torch.backends.cudnn.flags(True, benchmark=True, allow_tf32=False):
                for name, result in zip(outputs, function(*(tensors[name] for name in inputs)), strict=True):
                    tensors[name].copy_(result)

        return Engine(inputs, outputs, attach, run)

    def build(self, files: Files, graph: str) -> Files:
        """There is nothing to compile."""
        return {}

    def _like(self, port: Any) -> Buffer:
        return self.buffer(tuple(port.shape), port.dtype.numpy())

    def _on_stream(self) -> AbstractContextManager[object]:
        import torch

        return torch.cuda.stream(self._stream)

    def _capture(self, work: Work) -> Work:
        """Through torch, whose allocator must keep the graph's intermediate tensors from other uses."""
        import torch

        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=self._stream, capture_error_mode="thread_local"):
            work()

        def replay() -> None:
            with self._on_stream():
                graph.replay()

        return replay
