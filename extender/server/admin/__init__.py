"""The admin API, over gRPC and as JSON."""
