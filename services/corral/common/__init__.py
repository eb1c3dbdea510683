"""What every service needs and none decides: config, gRPC, storage, trust and telemetry."""
