"""Start a server in each of the ways that tf1compat has, print their targets, and serve."""

import json

import tf1compat
from tf1compat import Cluster, legacy, tf
from tf1compat.cluster.servers import keep_for_good

with Cluster.local({"ps": 1}) as closed, Cluster.local({"ps": 1}, expose=True) as exposed:
    servers = {"local": closed.start_server("ps"), "exposed": exposed.start_server("ps")}
servers["confined"] = tf1compat.confined_server({"ps": ["localhost:0"]})
tf1compat.install(without=list(legacy.GROUPS))
servers["launched"] = tf.train.Server.create_local_server()
keep_for_good(servers["launched"])
print("targets:", json.dumps({way: tf.compat.as_str(s.target) for way, s in servers.items()}))
input()
