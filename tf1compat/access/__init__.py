"""Who may talk to a cluster's servers, which run any graph that they are sent. Needs no TensorFlow.

TensorFlow's gRPC has neither credentials nor encryption, and cannot be given any. So each of its
connections passes through a relay at either end, and the two relays check each other:

    gRPC --> outlet ==(same user, or TLS with the secret)==> gate --> the server's nameless socket
"""
