"""Measures Keel beside its peers. scripts/bench sets up the environment and starts this."""

import argparse
import sys

import keel

import call_suite
import fortran_suite
import group_suite
import heap_suite
import launch_suite
import link_suite
import model_suite
import onnx_suite
import ops_suite
import perplexity_suite
import profile_suite
import ranks_suite
import sched_suite
import shim_suite
from measure import MeasurementError, positive
from report import Row, as_json, as_table


def common_options(rounds: int = 5) -> list[argparse.ArgumentParser]:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--json", action="store_true", help="print the rows as JSON")
    common.add_argument(
        "--rounds", type=positive, default=rounds, help=f"each figure is the median of so many (default: {rounds})"
    )
    common.add_argument("--threads", type=positive, help="for Keel and its peers alike (default: Keel's own)")
    common.add_argument("--keel-only", action="store_true", help="leave the peers out")
    return [common]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measures Keel beside its peers.")
    suites = parser.add_subparsers(dest="suite", metavar="SUITE", required=True)
    model_suite.declare(
        suites.add_parser(
            "model", parents=common_options(rounds=3), help="language models, beside llama.cpp or PyTorch"
        )
    )
    ops_suite.declare(
        suites.add_parser(
            "ops",
            parents=common_options(rounds=7),
            help="operators, beside PyTorch, ONNX Runtime, oneDNN and OpenBLAS",
        )
    )
    call_suite.declare(suites.add_parser("call", parents=common_options(rounds=21), help="small calls, beside PyTorch"))
    onnx_suite.declare(
        suites.add_parser("onnx", parents=common_options(rounds=15), help="converted networks, beside ONNX Runtime")
    )
    perplexity_suite.declare(
        suites.add_parser("perplexity", parents=common_options(), help="accuracy, beside llama.cpp")
    )
    sched_suite.declare(
        suites.add_parser("sched", parents=common_options(rounds=7), help="preemption, beside nice and SCHED_IDLE")
    )
    shim_suite.declare(suites.add_parser("shim", parents=common_options(), help="OpenCL programs under `keel run`"))
    launch_suite.declare(
        suites.add_parser("launch", parents=common_options(), help="a launch on OpenCL, beside a bare kernel")
    )
    link_suite.declare(
        suites.add_parser("link", parents=common_options(rounds=15), help="messages, beside Open MPI and MPICH")
    )
    group_suite.declare(
        suites.add_parser("group", parents=common_options(rounds=9), help="collectives, beside Open MPI and MPICH")
    )
    heap_suite.declare(
        suites.add_parser("heap", parents=common_options(rounds=15), help="the symmetric heap, beside OpenSHMEM")
    )
    profile_suite.declare(
        suites.add_parser("profile", parents=common_options(rounds=15), help="the cost of statistics, traces and marks")
    )
    fortran_suite.declare(suites.add_parser("fortran", parents=common_options(), help="calling a network from Fortran"))
    ranks_suite.declare(
        suites.add_parser(
            "ranks", parents=common_options(rounds=9), help="a model on several ranks, beside one process"
        )
    )
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    rows: list[Row] = []
    try:
        with keel.Device("host", threads=options.threads or 0) as device:
            rows.extend(options.measure(device, options))
    except (MeasurementError, keel.Error) as error:
        sys.exit(f"bench: {error}")
    finally:  # What was measured before a failure is still worth having.
        if rows:
            print(as_json(rows) if options.json else as_table(rows), flush=True)


if __name__ == "__main__":
    main()
