"""A Ray head that does no work itself, and nodes of one core each, until standard input ends.

`ray start` joins a second node only by an outside address; Ray's own harness does so on loopback.
"""

import json
import sys

from ray.cluster_utils import Cluster

cluster = Cluster()
try:
    common = {"object_store_memory": 2**30, "include_dashboard": False, "dashboard_agent_listen_port": 0}
    cluster.add_node(num_cpus=0, temp_dir=sys.argv[1], **common)
    nodes = [cluster.add_node(num_cpus=1, **common) for _ in range(int(sys.argv[2]))]
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print("ready", json.dumps([cluster.address, raylets]), flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
