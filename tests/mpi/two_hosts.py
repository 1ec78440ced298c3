"""Usage: two_hosts.py MPI RANKS PROGRAM...

Run it in a new network and mount namespace. It joins that to a second one by a cable, and has an MPI launch ranks on
them in turn, as it would on two hosts. In place of ssh, the launcher gets a script that enters the second.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NEAR, FAR = "192.0.2.1", "192.0.2.2"
SHOW_INTERFACES = "mount -t sysfs sysfs /sys"  # UCX looks for them there.
# It skips ssh's options and the host. Each host has a name and temporary files of its own.
SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
shift
TMPDIR={folder} exec nsenter --target {pid} --net --uts --mount sh -c "$*"
"""


def ip(*commands, within=()):
    return subprocess.check_output([*within, "ip", "-batch", "-"], input="\n".join(commands), text=True)


def launch(mpi, ranks, program, ssh):
    if mpi == "openmpi":
        options = ["--host", f"{NEAR}:{ranks},{FAR}:{ranks}", "--map-by", "node", "--mca", "plm_rsh_agent", ssh]
    else:
        options = ["-hosts", f"{NEAR},{FAR}", "-localhost", NEAR, "-launcher", "ssh", "-launcher-exec", ssh]
    over_tcp = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_oob_tcp_if_include": "cable", "UCX_TLS": "self,tcp"}
    environment = os.environ | over_tcp | {"HYDRA_IFACE": "cable", "UCX_NET_DEVICES": "cable"}
    return subprocess.run([f"mpiexec.{mpi}", *options, "-n", ranks, *program], env=environment).returncode


def main(mpi, ranks, *program):
    if ip("link show up"):
        sys.exit("this changes the network, so it runs only in a new namespace")
    subprocess.run(SHOW_INTERFACES.split(), check=True)
    holder = [
        "unshare",
        "--net",
        "--uts",
        "--mount",
        "sh",
        "-c",
        f"{SHOW_INTERFACES} && hostname far && echo && exec cat",
    ]
    with (
        subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far,
        tempfile.TemporaryDirectory() as folder,
    ):
        far.stdout.readline()
        ip(f"link add cable type veth peer name cable netns {far.pid}")
        ends = {NEAR: [], FAR: ["nsenter", "--target", str(far.pid), "--net"]}
        for address, within in ends.items():
            ip("link set lo up", f"address add {address}/24 dev cable", "link set cable up", within=within)
        while not all("state UP" in ip("link show cable", within=within) for within in ends.values()):
            time.sleep(0.02)
        ssh = Path(folder, "ssh")
        ssh.write_text(SSH.format(folder=folder, pid=far.pid))
        ssh.chmod(0o700)
        return launch(mpi, ranks, program, ssh)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
