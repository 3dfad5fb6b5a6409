"""What every port shares: TLS, tokens and limits."""
