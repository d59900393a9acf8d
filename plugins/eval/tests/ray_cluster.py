"""Runs one evaluation here, and again on two Ray nodes of which one is killed midway.

It must be the first process of a PID namespace, in a network namespace with only loopback: Ray then
can reach nothing else, and all that it starts ends with this script.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from chat_server import ChatServer
from eval_tasks import FIXED, OVERFIT

BIN = Path(sys.executable).parent
# Given 127.0.0.1, Ray would look for the machine's outside address instead.
HOSTS = {"first": "127.0.0.2", "second": "127.0.0.3"}
ADDRESS = f"{HOSTS['first']}:6379"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_raylet_start_wait_time_s": "120",
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "300",
    "RAY_health_check_failure_threshold": "3",
}


def start_node(name, driver, *words):
    """In mount and PID namespaces of its own, where the driver's folder is empty."""
    own = driver.with_name(name)
    own.mkdir()
    script = 'mount -t tmpfs none "$0" && exec "$@"'
    command = ["unshare", "-mpf", "--mount-proc", "--kill-child", "sh", "-c", script, driver]
    command += [BIN / "ray", "start", "--block", f"--node-ip-address={HOSTS[name]}", *words]
    command += ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"]
    env = os.environ | {
        "TARLOOP_API_KEY": name,
        "TARLOOP_CACHE_DIR": f"{own}/cache",
        "TMPDIR": str(own),
    }
    with (own / "log").open("w") as log:
        node = subprocess.Popen(command, env=env, cwd=own, stdout=log, stderr=log)
    while "Ray runtime started" not in (said := (own / "log").read_text()):
        assert node.poll() is None, said
        time.sleep(0.1)
    return node


class Server(ChatServer):
    """Holds the first node's runs until the second has one, and kills that in the middle of it."""

    def __init__(self):
        super().__init__([("read", {"path": "calc.py"}), self.change, "Status: solved"])
        self.victim, self.killed, self.callers = None, threading.Event(), []
        server = self

        class Handler(self.RequestHandlerClass):
            def do_POST(self):
                server.callers.append(
                    node := self.headers.get("authorization", "driver").split()[-1]
                )
                if node == "second":
                    server.victim.send_signal(signal.SIGKILL)
                    server.victim.wait()
                    server.killed.set()
                    return
                if node == "first":
                    server.killed.wait(60)
                super().do_POST()

        self.RequestHandlerClass = Handler

    def change(self, request):
        task = next(message for message in request["messages"] if message["role"] == "user")
        good = "good" in task["content"]
        return "write", {"path": "calc.py", "content": FIXED if good else OVERFIT}


def main(driver):
    assert (os.getpid(), [name for _, name in socket.if_nameindex()]) == (1, ["lo"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
    os.environ.update(QUIET | {"RAY_TMPDIR": "/dev/shm"})
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(32).hex())
    server = Server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    words = [
        BIN / "tarloop",
        "eval",
        "tasks",
        "--strategies=tar",
        "--seeds=1",
        "--tools=read,write",
    ]
    words += ["--yes", *server.flags]
    here = subprocess.Popen([*words, "--out=here"], cwd=driver, stdout=sys.stderr)
    start_node("first", driver, "--head", "--include-dashboard=false", "--disable-usage-stats")
    server.victim = start_node("second", driver, f"--address={ADDRESS}")
    there = subprocess.run([*words, "--out=there", f"--ray={ADDRESS}"], cwd=driver, stdout=2)
    print(json.dumps({"codes": [here.wait(), there.returncode], "callers": server.callers}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
