"""What users read: progress, comparisons and figures."""
