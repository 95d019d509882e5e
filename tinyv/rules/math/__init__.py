"""Our rule: `read` turns texts into typed values and the question into a task, and `compare` decides."""
