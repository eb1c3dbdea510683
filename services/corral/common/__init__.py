"""Infrastructure that every service needs: config, gRPC, storage, trust, limits and telemetry."""
