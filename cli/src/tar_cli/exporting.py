"""The OpenTelemetry SDK, set up so that a collector in trouble cannot hold the command up.

The SDK's own shutdown waits out every retry and time-out. So it runs in threads, which are left
behind at a deadline.
"""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from time import monotonic
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tarloop import UsageError, explain, log

_PATIENCE_S = 1.0
_BATCHING = {
    # Early batches open the connection, and leave little to send at the exit.
    "OTEL_BSP_SCHEDULE_DELAY": ("schedule_delay_millis", 100),
    "OTEL_BSP_MAX_QUEUE_SIZE": ("max_queue_size", 16_384),
}
_Shutdown = Callable[[], object]


class _Complaints(logging.Handler):
    """Takes the SDK's log. What its exporters say in the background is kept for one warning."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first = ""
        self.has_lost_data = False

    def emit(self, record: logging.LogRecord) -> None:
        if threading.current_thread() is threading.main_thread():
            # Without the values: a malformed header may hold a key.
            log("warning", f"OpenTelemetry: {str(record.msg).replace('%s', '...')}")
        else:
            self.first = self.first or record.getMessage()[:400]
            self.has_lost_data |= record.levelno >= logging.ERROR


@contextmanager
def exporting(wanted: dict[str, list[str]]) -> Iterator[None]:
    """Export each signal through the exporters named. A wrong setting costs a warning."""
    logger = logging.getLogger("opentelemetry")
    logger.addHandler(complaints := _Complaints())
    logger.propagate = False
    shutdowns: list[_Shutdown] = []
    for signal, names in wanted.items():
        try:
            shutdowns += (_traces if signal == "traces" else _metrics)(names)
        except Exception as error:
            log("warning", f"OpenTelemetry {signal} are not exported. {explain(error)}")
    try:
        yield
    finally:
        if not _end_in_time(shutdowns) or complaints.has_lost_data:
            cause = complaints.first or "It was too slow. OTEL_BSP_EXPORT_TIMEOUT=5000 waits 5 s."
            log("warning", f"The OpenTelemetry collector did not take everything. {cause}")


def _traces(names: list[str]) -> list[_Shutdown]:
    if isinstance(trace.get_tracer_provider(), TracerProvider):
        return []  # We run under `opentelemetry-instrument` or its like.
    batching: dict[str, Any] = dict(v for k, v in _BATCHING.items() if not os.environ.get(k))
    processors = [BatchSpanProcessor(_exporter("traces", name), **batching) for name in names]
    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    for processor in processors:
        provider.add_span_processor(processor)
    trace.set_tracer_provider(provider)
    return [processor.shutdown for processor in processors]


def _metrics(names: list[str]) -> list[_Shutdown]:
    if isinstance(metrics.get_meter_provider(), MeterProvider):
        return []
    readers = [PeriodicExportingMetricReader(_exporter("metrics", name)) for name in names]
    metrics.set_meter_provider(MeterProvider(readers, _resource(), shutdown_on_exit=False))
    return [reader.shutdown for reader in readers]


def _resource() -> Resource:
    ours = {"service.name": "tarloop", "service.version": metadata.version("tar-cli")}
    return Resource.create(ours).merge(OTELResourceDetector().detect())


def _exporter(signal: str, name: str) -> Any:
    if name == "otlp":
        protocol = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL")
        protocol = protocol or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL", "")
        name = "otlp_proto_grpc" if protocol.strip().lower() == "grpc" else "otlp_proto_http"
    for entry in metadata.entry_points(group=f"opentelemetry_{signal}_exporter", name=name):
        # Standard output carries our result, or MCP.
        return entry.load()(**{"out": sys.stderr} if name == "console" else {})
    if name == "otlp_proto_grpc":
        raise UsageError(
            "For gRPC, install opentelemetry-exporter-otlp-proto-grpc beside tarloop. Or set "
            "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, with the collector's HTTP port (4318)."
        )
    raise UsageError(f"There is no exporter {name!r}. Name otlp, console or none.")


def _end_in_time(shutdowns: list[_Shutdown]) -> bool:
    """Run them side by side, and return whether all have ended by the deadline."""
    asked = os.environ.get("OTEL_BSP_EXPORT_TIMEOUT", "").strip()
    deadline = monotonic() + (int(asked[:9]) / 1000 if asked.isdecimal() else _PATIENCE_S)
    threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in shutdowns]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - monotonic()))
    return not any(thread.is_alive() for thread in threads)
