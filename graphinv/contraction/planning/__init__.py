"""From graphs to steps, which know no back end."""
