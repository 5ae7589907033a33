"""From a case to its data and the exact answers. Shares no code with any framework."""
