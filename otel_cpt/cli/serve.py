"""`otel-cpt serve`"""

import argparse
import gc
import logging
import signal
import threading

from otel_cpt.cli import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_store(parser)
    parser.add_argument(
        "--lake", metavar="URL", help="write telemetry to this folder or bucket; without --data, keep nothing"
    )
    parser.add_argument("--grpc", metavar="HOST:PORT", help="OTLP over gRPC (default: 127.0.0.1:4317)")
    parser.add_argument(
        "--http", metavar="HOST:PORT", help="OTLP over HTTP, the page and /metrics (default: 127.0.0.1:4318)"
    )
    parser.add_argument(
        "--webhook", metavar="URL", help="send alerts here, besides the hooks in the settings"
    )


def run(args: argparse.Namespace) -> int:
    from otel_cpt.server import logs, running

    config = options.config_of(args)
    if args.webhook:
        config = config.with_webhook(args.webhook)
    logs.configure(config.server.log_format)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    grpc, http = args.grpc or config.server.grpc, args.http or config.server.http
    lake = None
    if args.lake is not None:
        from otel_cpt.cluster.lake import writable

        lake = writable(args.lake)
    data = None if lake and not args.data else options.store_path(args)
    with running(data, config, grpc, http, lake=lake) as server:
        # What start-up made lives as long as the process, so the collector need not walk it again.
        gc.freeze()
        # A batch of JSON makes thousands of objects that die together, and none of them is in a cycle.
        gc.set_threshold(20_000)
        print(f"otel-cpt is ready: grpc={server.grpc} http={server.http}", flush=True)
        log.info("ready", extra={"grpc": server.grpc, "http": server.http})
        # Waking now and then lets a signal be handled whichever thread received it.
        while not stop.wait(0.5):
            pass
        log.info("stopping")
    log.info("stopped")
    return 0
