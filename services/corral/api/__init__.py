"""The wire contracts: gRPC stubs in `v1`, and the REST bodies in `rest`."""
