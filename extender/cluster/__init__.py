"""The state of the cluster: node columns, the pod ledger, tallies and the journal."""
