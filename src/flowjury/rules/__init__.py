"""The user's rules file: what to allow, what is known to be bad, labels and thresholds."""
