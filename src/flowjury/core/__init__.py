"""What every room shares: the flow schema, addresses, errors, limits and safe output."""
