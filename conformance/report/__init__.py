"""Results on disk, and what is made of them: merges, comparisons and pages."""
