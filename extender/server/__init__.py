"""What eqclass serves: the scheduler's verbs, and the admin API over gRPC and JSON."""
